//! Launches of one function, over and over, without planning each.

use std::collections::VecDeque;

use warpstep_uop::{FuncId, Module};

use crate::machine::{self, Setup, Shape};
use crate::memory::layout::{Layout, Reach};
use crate::plan::{Inputs, Plan, Purpose};
use crate::{Launch, LaunchError, Memory, Options, Outcome};

/// A program may alternate between a few shapes, as a reduction does from level to level.
const SHAPES_KEPT: usize = 16;

/// What earlier launches of a function have left for later ones.
///
/// Its plans read their arguments as they run. So they are a little slower than those of
/// [`run`](crate::run), and suit launches that would be over sooner than they are planned.
#[derive(Debug)]
pub struct Repeater {
    function: FuncId,
    reach: Reach,
    /// The latest first.
    kept: VecDeque<Kept>,
}

#[derive(Debug)]
struct Kept {
    /// With the layout, all of a launch that its plan depends on.
    sides: ([u32; 3], [u32; 3], Option<[u32; 3]>),
    layout: Layout,
    plan: Plan,
    shape: Shape,
}

impl Repeater {
    pub fn new(module: &Module, function: FuncId) -> Self {
        Self { function, reach: Reach::of(module, function), kept: VecDeque::new() }
    }

    /// Makes the run that [`run`](crate::run) makes.
    ///
    /// # Errors
    /// As for that.
    ///
    /// # Panics
    /// If it was made for another function. It must be given the same module too.
    pub fn run(
        &mut self,
        module: &Module,
        launch: &Launch,
        memory: &mut Memory,
        options: &Options,
    ) -> Result<Outcome, LaunchError> {
        assert_eq!(launch.function, self.function);
        launch.check(module, memory, options)?;
        let (layout, mut variables) = Layout::new(module, launch, memory, &self.reach)?;
        machine::check_residency(launch, layout.shared_bytes)?;
        let sides = (launch.grid, launch.block, launch.cluster);
        let position = self.kept.iter().position(|it| it.sides == sides && it.layout == layout);
        if position.is_none() {
            let (purpose, passes) = (Purpose::Speed, options.passes);
            let inputs = Inputs { module, launch, layout: &layout, map: None, purpose, passes };
            let plan = Plan::new(inputs, options.simd)?;
            let shape = Shape::new(launch, module.target.warp_size);
            self.kept.truncate(SHAPES_KEPT - 1);
            self.kept.push_front(Kept { sides, layout, plan, shape });
        }
        let Kept { layout, plan, shape, .. } = &self.kept[position.unwrap_or(0)];
        let map = &layout.map(module, memory, &mut variables);
        machine::run_on_threads(&Setup { module, launch, options, layout, map, plan, shape })
    }
}
