//! Graphs. A node can only depend on earlier ones, so running them in order respects every edge.

use std::mem::discriminant;

use crate::copy::Fill;
use crate::error::{Error, Result};
use crate::ffi::{Handle, In, Out, require};
use crate::launch::KernelNode;
use crate::layout::Transfer;
use crate::state::{Table, driver};
use crate::stream::{HostFunction, Work, submit};

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Table<Work>,
    /// Something that a capture forbids was tried during it.
    pub is_spoiled: bool,
}

impl Graph {
    fn work(&self) -> Work {
        Work::Group(self.nodes.0.values().cloned().collect())
    }
}

/// `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
struct HostNode(HostFunction, usize);

/// Exports the calls that add a kind of node, and that change one in an executable graph.
macro_rules! nodes {
    ($($add:ident $set:ident $suffixes:tt ($params:ident: $ty:ty) => $work:expr;)*) => {
        api! {$(
            fn $add $suffixes (node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, $params: $ty) {
                node.set(add(graph, &after.to_vec(count)?, $work)?)
            }

            fn $set $suffixes (executable: Handle, node: Handle, $params: $ty) { replace(executable, node, $work) }
        )*}
    };
}

nodes! {
    cuGraphAddKernelNode cuGraphExecKernelNodeSetParams [""] (params: In<KernelNode>) => params.get()?.work()?;
    cuGraphAddKernelNode cuGraphExecKernelNodeSetParams ["_v2"] (params: In<KernelNode>) => KernelNode::work_v2(params)?;
    cuGraphAddMemcpyNode cuGraphExecMemcpyNodeSetParams [""] (params: In<Transfer>) => Work::Copy(params.get()?);
    cuGraphAddMemsetNode cuGraphExecMemsetNodeSetParams [""] (params: In<Fill>) => Work::Fill(params.get()?);
    cuGraphAddHostNode cuGraphExecHostNodeSetParams [""]
        (params: In<HostNode>) => params.get().map(|HostNode(function, data)| Work::Call(function, data))?;
    cuGraphAddChildGraphNode cuGraphExecChildGraphNodeSetParams [""] (child: Handle) => copy_of(child)?.work();
}

api! {
    fn cuGraphCreate(graph: Out<Handle>, flags: u32) {
        require(flags == 0)?;
        graph.set(driver()?.objects.graphs.add(Graph::default()))
    }

    fn cuGraphAddEmptyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize) {
        node.set(add(graph, &after.to_vec(count)?, Work::Group(Vec::new()))?)
    }

    fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) {
        let mut handles: Vec<Handle> = copy_of(graph)?.nodes.0.into_keys().collect();
        if nodes.is_null() {
            return count.set(handles.len());
        }
        let room = count.input().get()?;
        count.set(room.min(handles.len()))?;
        handles.resize(room, 0);
        nodes.set_all(&handles)
    }

    /// The later arguments ask for a log of failures, or concern kinds of node that cannot be added.
    fn cuGraphInstantiate["", "_v2", "WithFlags"](executable: Out<Handle>, graph: Handle) {
        let graph = copy_of(graph)?;
        executable.set(driver()?.objects.executables.add(graph))
    }

    fn cuGraphLaunch["", "_ptsz"](executable: Handle, stream: Handle) {
        let work = driver()?.objects.executables.get(executable)?.work();
        submit(stream, work)
    }

    fn cuGraphUpload["", "_ptsz"](executable: Handle) { driver()?.objects.executables.get(executable).map(drop) }
    fn cuGraphDestroy(graph: Handle) { driver()?.objects.graphs.remove(graph).map(drop) }
    fn cuGraphExecDestroy(executable: Handle) { driver()?.objects.executables.remove(executable).map(drop) }
}

fn copy_of(graph: Handle) -> Result<Graph> {
    driver()?.objects.graphs.get(graph).cloned()
}

fn add(graph: Handle, after: &[Handle], work: Work) -> Result<Handle> {
    let mut driver = driver()?;
    let nodes = &mut driver.objects.graphs.get(graph)?.nodes;
    require(after.iter().all(|node| nodes.0.contains_key(node)))?;
    Ok(nodes.add(work))
}

fn replace(executable: Handle, node: Handle, work: Work) -> Result {
    let mut driver = driver()?;
    let old = driver.objects.executables.get(executable)?.nodes.get(node).map_err(|_| Error::INVALID_VALUE)?;
    require(discriminant(old) == discriminant(&work))?;
    *old = work;
    Ok(())
}
