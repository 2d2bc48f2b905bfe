//! Jobs for cudarc, each checked against the CPU.

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUresult, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaModule, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::compile_ptx;

type Outcome = Result<(), Box<dyn Error>>;
type Job = fn(&Arc<CudaContext>, &Arc<CudaModule>) -> Outcome;

const KERNELS: &str = r#"
extern "C" __global__ void multiply(const int *a, const int *b, int *c, int n) {
    int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 8 + threadIdx.x, sum = 0;
    if (row >= n || column >= n) return;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}
extern "C" __global__ void count(const unsigned char *text, unsigned *bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[text[i]], 1);
}
extern "C" __global__ void collatz(unsigned *x) {
    unsigned n = x[threadIdx.x];
    x[threadIdx.x] = n % 2 ? 3 * n + 1 : n / 2;
}
"#;

fn main() -> Outcome {
    let context = CudaContext::new(0)?;
    let module = context.load_module(compile_ptx(KERNELS)?)?;
    let jobs: [(&str, Job); 4] =
        [("product", product), ("histogram", histogram), ("graph", graph), ("fault", fault)];
    for (name, job) in jobs {
        job(&context, &module)?;
        println!("ok {name}");
    }
    Ok(())
}

fn shape(grid_dim: (u32, u32, u32), block_dim: (u32, u32, u32)) -> LaunchConfig {
    LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }
}

fn product(context: &Arc<CudaContext>, module: &Arc<CudaModule>) -> Outcome {
    const N: usize = 30;
    let (stream, kernel) = (context.default_stream(), module.load_function("multiply")?);
    let [a, b] = [7, 11].map(|m| (0..(N * N) as i32).map(|i| i % m - 3).collect::<Vec<_>>());
    let (left, right) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut result = stream.alloc_zeros::<i32>(N * N)?;
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&left).arg(&right).arg(&mut result).arg(&(N as i32));
    unsafe { launch.launch(shape((4, 4, 1), (8, 8, 1))) }?;
    let cell = |i: usize| (0..N).map(|k| a[i / N * N + k] * b[k * N + i % N]).sum();
    assert_eq!(stream.clone_dtoh(&result)?, (0..N * N).map(cell).collect::<Vec<i32>>());
    Ok(())
}

/// Uploads on one stream and counts on another.
fn histogram(context: &Arc<CudaContext>, module: &Arc<CudaModule>) -> Outcome {
    let (upload, work) = (context.new_stream()?, context.new_stream()?);
    let (kernel, bytes) = (module.load_function("count")?, KERNELS.len() as u32);
    let text = upload.clone_htod(KERNELS.as_bytes())?;
    work.join(&upload)?;
    let mut bins = work.alloc_zeros::<u32>(256)?;
    let mut launch = work.launch_builder(&kernel);
    launch.arg(&text).arg(&mut bins).arg(&bytes);
    unsafe { launch.launch(LaunchConfig::for_num_elems(bytes)) }?;
    let mut expected = [0; 256];
    KERNELS.bytes().for_each(|byte| expected[usize::from(byte)] += 1);
    assert_eq!(work.clone_dtoh(&bins)?, expected);
    Ok(())
}

fn graph(context: &Arc<CudaContext>, module: &Arc<CudaModule>) -> Outcome {
    // A capture may not wait for the events that cudarc records outside it.
    unsafe { context.disable_event_tracking() };
    let (stream, kernel) = (context.new_stream()?, module.load_function("collatz")?);
    let mut expected: Vec<u32> = (1..=64).collect();
    let mut numbers = stream.clone_htod(&expected)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    unsafe {
        stream.launch_builder(&kernel).arg(&mut numbers).launch(shape((1, 1, 1), (64, 1, 1)))
    }?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
    for _ in 0..5 {
        graph.launch()?;
        expected.iter_mut().for_each(|n| *n = if *n % 2 == 1 { 3 * *n + 1 } else { *n / 2 });
    }
    assert_eq!(stream.clone_dtoh(&numbers)?, expected);
    Ok(())
}

fn fault(context: &Arc<CudaContext>, module: &Arc<CudaModule>) -> Outcome {
    let (stream, kernel) = (context.default_stream(), module.load_function("collatz")?);
    let mut short = stream.alloc_zeros::<u32>(8)?;
    unsafe { stream.launch_builder(&kernel).arg(&mut short).launch(shape((1, 1, 1), (9, 1, 1))) }?;
    assert_eq!(stream.synchronize().map_err(|it| it.0), Err(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS));
    Ok(())
}
