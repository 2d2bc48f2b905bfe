//! Graphs. A node can only depend on earlier ones, so running them in order respects every edge.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use crate::copy::Fill;
use crate::error::{Error, Result};
use crate::ffi::{Handle, In, Out, require};
use crate::launch::KernelNode;
use crate::layout::Transfer;
use crate::state::{Table, driver};
use crate::stream::{HostFunction, Work, submit};
use crate::user::References;

#[derive(Clone, Default)]
pub struct Graph {
    nodes: Table<Work>,
    /// From a node to one that waits for it.
    edges: Vec<(Handle, Handle)>,
    pub references: References,
    /// Something that a capture forbids was tried during it.
    pub is_spoiled: bool,
}

impl Graph {
    pub fn add(&mut self, after: &[Handle], work: Work) -> Result<Handle> {
        require(after.iter().all(|node| self.nodes.0.contains_key(node)))?;
        let node = self.nodes.add(work);
        self.edges.extend(after.iter().map(|&from| (from, node)));
        Ok(node)
    }

    /// The nodes that no other waits for.
    pub fn leaves(&self) -> impl Iterator<Item = Handle> {
        self.nodes_but(self.edges.iter().map(|edge| edge.0).collect())
    }

    fn nodes_but(&self, excluded: BTreeSet<Handle>) -> impl Iterator<Item = Handle> {
        self.nodes.0.keys().copied().filter(move |node| !excluded.contains(node))
    }

    /// The number of nodes, and the edges by the nodes' places in order.
    fn topology(&self) -> (usize, Vec<[usize; 2]>) {
        let nodes: Vec<_> = self.nodes.0.keys().collect();
        let place = |node| nodes.partition_point(|&&other| other < node);
        (nodes.len(), self.edges.iter().map(|&(from, to)| [from, to].map(place)).collect())
    }

    pub fn into_work(self) -> impl Iterator<Item = Work> {
        self.nodes.0.into_values()
    }
}

/// `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
struct HostNode(HostFunction, usize);

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Instantiation {
    flags: u64,
    stream: Handle,
    error_node: Handle,
    result: u32,
}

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
    cuGraphAddChildGraphNode cuGraphExecChildGraphNodeSetParams [""] (child: Handle) => Work::Graph(copy_of(child)?);
}

api! {
    fn cuGraphCreate(graph: Out<Handle>, flags: u32) {
        require(flags == 0)?;
        graph.set(driver()?.objects.graphs.add(Graph::default()))
    }

    fn cuGraphAddEmptyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize) {
        node.set(add(graph, &after.to_vec(count)?, Work::Nothing)?)
    }

    fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) {
        list(copy_of(graph)?.nodes.0.into_keys().collect(), nodes, count)
    }

    fn cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) {
        let graph = copy_of(graph)?;
        list(graph.nodes_but(graph.edges.iter().map(|edge| edge.1).collect()).collect(), nodes, count)
    }

    fn cuGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>) {
        edges(graph, from, to, count)
    }

    fn cuGraphGetEdges["_v2"](graph: Handle, from: Out<Handle>, to: Out<Handle>, data: Out<u64>, count: Out<usize>) {
        edges(graph, from, to, count)?;
        if data.is_null() { Ok(()) } else { data.set_all(&vec![0; count.input().get()?]) }
    }

    fn cuGraphNodeGetType(node: Handle, kind: Out<u32>) {
        let driver = driver()?;
        let work = driver.objects.graphs.0.values().find_map(|graph| graph.nodes.0.get(&node));
        kind.set(match work.ok_or(Error::INVALID_VALUE)? {
            Work::Launch(_) => 0,
            Work::Copy(_) => 1,
            Work::Fill(_) => 2,
            Work::Call(..) => 3,
            Work::Graph(_) => 4,
            Work::Nothing => 5,
        })
    }

    fn cuGraphClone(clone: Out<Handle>, graph: Handle) {
        let (original, mut copy, mut twins) = (copy_of(graph)?, Graph::default(), BTreeMap::new());
        twins.extend(original.nodes.0.into_iter().map(|(node, work)| (node, copy.nodes.add(work))));
        copy.edges = original.edges.iter().map(|(from, to)| (twins[from], twins[to])).collect();
        copy.references = original.references;
        clone.set(driver()?.objects.graphs.add(copy))
    }

    fn cuGraphInstantiateWithParams["", "_ptsz"](executable: Out<Handle>, graph: Handle, params: Out<Instantiation>) {
        let (graph, given) = (copy_of(graph)?, params.input().get()?);
        params.set(Instantiation { error_node: 0, result: 0, ..given })?;
        executable.set(driver()?.objects.executables.add(graph))
    }

    fn cuGraphExecUpdate(executable: Handle, graph: Handle, node: Out<Handle>, verdict: Out<u32>) {
        let (code, culprit) = update(executable, graph)?;
        node.offer(culprit)?;
        verdict.offer(code)?;
        if code == 0 { Ok(()) } else { Err(Error::UPDATE_FAILURE) }
    }

    fn cuGraphExecUpdate["_v2"](executable: Handle, graph: Handle, info: Out<[usize; 3]>) {
        let (code, culprit) = update(executable, graph)?;
        info.offer([code as usize, culprit, 0])?;
        if code == 0 { Ok(()) } else { Err(Error::UPDATE_FAILURE) }
    }

    /// The later arguments ask for a log of failures, or concern kinds of node that cannot be
    /// added.
    fn cuGraphInstantiate["", "_v2", "WithFlags"](executable: Out<Handle>, graph: Handle) {
        let graph = copy_of(graph)?;
        executable.set(driver()?.objects.executables.add(graph))
    }

    fn cuGraphLaunch["", "_ptsz"](executable: Handle, stream: Handle) {
        let graph = driver()?.objects.executables.get(executable)?.clone();
        submit(stream, Work::Graph(graph))
    }

    fn cuGraphUpload["", "_ptsz"](executable: Handle) { driver()?.objects.executables.get(executable).map(drop) }
    fn cuGraphDestroy(graph: Handle) { driver()?.objects.graphs.remove(graph).map(drop) }
    fn cuGraphExecDestroy(executable: Handle) { driver()?.objects.executables.remove(executable).map(drop) }
}

fn copy_of(graph: Handle) -> Result<Graph> {
    driver()?.objects.graphs.get(graph).cloned()
}

fn add(graph: Handle, after: &[Handle], work: Work) -> Result<Handle> {
    driver()?.objects.graphs.get(graph)?.add(after, work)
}

/// Gives the number of nodes or, if there is room for some, as many as fit and then nulls.
fn list(mut nodes: Vec<Handle>, out: Out<Handle>, count: Out<usize>) -> Result {
    if out.is_null() {
        return count.set(nodes.len());
    }
    let room = count.input().get()?;
    require(room <= u32::MAX as usize)?;
    count.set(room.min(nodes.len()))?;
    nodes.resize(room, 0);
    out.set_all(&nodes)
}

fn edges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>) -> Result {
    require(from.is_null() == to.is_null())?;
    let ((sources, targets), room) =
        (copy_of(graph)?.edges.into_iter().unzip(), count.input().get()?);
    list(sources, from, count)?;
    count.set(room)?;
    list(targets, to, count)
}

/// Gives a `CUgraphExecUpdateResult`, and the node to blame.
fn update(executable: Handle, graph: Handle) -> Result<(u32, Handle)> {
    let (new, mut driver) = (copy_of(graph)?, driver()?);
    let old = driver.objects.executables.get(executable)?;
    if old.topology() != new.topology() {
        return Ok((2, 0));
    }
    let mut pairs = old.nodes.0.values().zip(&new.nodes.0);
    if let Some((_, (&node, _))) =
        pairs.find(|(old, (_, new))| discriminant(*old) != discriminant(*new))
    {
        return Ok((3, node));
    }
    old.nodes.0.values_mut().zip(new.nodes.0.into_values()).for_each(|(old, new)| *old = new);
    old.references = new.references;
    Ok((0, 0))
}

fn replace(executable: Handle, node: Handle, work: Work) -> Result {
    let mut driver = driver()?;
    let old = driver
        .objects
        .executables
        .get(executable)?
        .nodes
        .get(node)
        .map_err(|_| Error::INVALID_VALUE)?;
    require(discriminant(old) == discriminant(&work))?;
    *old = work;
    Ok(())
}
