//! Finding functions by name, and the names of errors.

use std::ffi::{CString, c_char};
use std::ptr;

use crate::error::{Error, Result};
use crate::ffi::{Out, Text, require, tell};
use crate::{codes, system};

/// The functions that gained their next `_v` suffix in each release.
#[rustfmt::skip]
const REVISIONS: &[(i32, &str)] = &[
    (3020, "cuArray3DCreate cuArray3DGetDescriptor cuArrayCreate cuArrayGetDescriptor cuCtxCreate cuDeviceTotalMem \
        cuGraphicsResourceGetMappedPointer cuMemAlloc cuMemAllocHost cuMemAllocPitch cuMemFree \
        cuMemGetAddressRange cuMemGetInfo cuMemHostGetDevicePointer cuMemcpy2D cuMemcpy2DAsync \
        cuMemcpy2DUnaligned cuMemcpy3D cuMemcpy3DAsync cuMemcpyAtoA cuMemcpyAtoD cuMemcpyAtoH \
        cuMemcpyAtoHAsync cuMemcpyDtoA cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync \
        cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoD cuMemcpyHtoDAsync cuMemsetD16 cuMemsetD2D16 cuMemsetD2D32 \
        cuMemsetD2D8 cuMemsetD32 cuMemsetD8 cuModuleGetGlobal cuTexRefGetAddress cuTexRefSetAddress \
        cuTexRefSetAddress2D"),
    (4000, "cuCtxDestroy cuCtxPopCurrent cuCtxPushCurrent cuEventDestroy cuStreamDestroy"),
    (4010, "cuTexRefSetAddress2D"),
    (6050, "cuGraphicsResourceSetMapFlags cuLinkAddData cuLinkAddFile cuLinkCreate cuMemHostRegister"),
    (10010, "cuStreamBeginCapture"),
    (11000, "cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset cuDevicePrimaryCtxSetFlags cuGraphInstantiate \
        cuIpcOpenMemHandle"),
    (11030, "cuStreamGetCaptureInfo"),
    (11040, "cuCtxCreate cuDeviceGetUuid"),
    (11070, "cuStreamBatchMemOp cuStreamWaitValue32 cuStreamWaitValue64 cuStreamWriteValue32 cuStreamWriteValue64"),
    (12000, "cuGetProcAddress cuGraphAddKernelNode cuGraphExecKernelNodeSetParams cuGraphExecUpdate \
        cuGraphKernelNodeGetParams cuGraphKernelNodeSetParams"),
    (12020, "cuMemAdvise cuMemPrefetchAsync"),
    (12030, "cuGraphAddDependencies cuGraphAddNode cuGraphGetEdges cuGraphNodeGetDependencies \
        cuGraphNodeGetDependentNodes cuGraphRemoveDependencies cuStreamGetCaptureInfo \
        cuStreamUpdateCaptureDependencies"),
    (12050, "cuCtxCreate cuStreamGetCtx"),
    (12080, "cuEventElapsedTime"),
    (13000, "cuCtxGetDevice cuCtxSynchronize cuMemcpy3DBatchAsync cuMemcpyBatchAsync"),
    (13010, "cuLaunchHostFunc cuMulticastBindAddr cuMulticastBindMem"),
    (13040, "cuGraphAddNode cuGraphNodeSetParams"),
];

api! {
    fn cuDriverGetVersion(version: Out<i32>) { version.set(13050) }

    fn cuGetProcAddress(name: Text, function: Out<usize>, version: i32, flags: u64) {
        let address = find(name, version, flags)?;
        function.set(address.unwrap_or(0))?;
        address.map(drop).ok_or(Error::NOT_FOUND)
    }

    fn cuGetProcAddress["_v2"](name: Text, function: Out<usize>, version: i32, flags: u64, missing: Out<u32>) {
        let address = find(name, version, flags)?;
        function.set(address.unwrap_or(0))?;
        missing.offer(address.is_none().into())
    }

    fn cuGetErrorName(code: u32, name: Out<*const c_char>) {
        name.set(ptr::null())?;
        name.set(codes::name(code).ok_or(Error::INVALID_VALUE)?.as_ptr())
    }

    fn cuGetErrorString(code: u32, text: Out<*const c_char>) {
        text.set(ptr::null())?;
        let name = codes::name(code).ok_or(Error::INVALID_VALUE)?;
        text.set(Error(code).meaning().unwrap_or(name).as_ptr())
    }

    fn cuGetExportTable() {
        tell(
            "this program asks for the driver's private tables, as NVIDIA's static runtime does, and libraries such as \
             cuBLAS and cuDNN. warpstep has only the public API: rebuild with `nvcc -cudart shared`",
        );
        Err(Error::NOT_SUPPORTED)
    }
}

/// The flags choose a default stream, and the two behave alike here.
fn find(name: Text, version: i32, flags: u64) -> Result<Option<usize>> {
    require(flags <= 2)?;
    let name = name.get()?.to_string_lossy();
    let revised = |(since, names): &&(i32, &str)| *since <= version && names.split(' ').any(|other| other == name);
    let symbol = match REVISIONS.iter().filter(revised).count() {
        0 => name.to_string(),
        revisions => format!("{name}_v{}", revisions + 1),
    };
    Ok(CString::new(symbol).ok().filter(|_| name.starts_with("cu")).and_then(|symbol| system::export(&symbol)))
}
