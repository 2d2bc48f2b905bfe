//! The order of a function's blocks in a plan, which decides what counts as a back edge.
//!
//! It is the source's order, except that the test at the head of a `while` loop goes to its foot.
//! There the [`join`](super::passes) pass can make one segment of the body and the test. Every plan
//! has this order, so all preempt a warp at the same place.

use warpstep_uop::{BlockId, Function, Id, Terminator};

pub fn blocks(function: &Function) -> Vec<BlockId> {
    let jump = |block: BlockId| match function.blocks[block].terminator {
        Terminator::Jump(target) => Some(target),
        _ => None,
    };
    // For the head of each loop, the last block that jumps back to it.
    let mut feet = function.blocks.side_table(None);
    for block in function.blocks.ids() {
        if let Some(head) = jump(block).filter(|&head| head < block) {
            feet[head] = Some(block);
        }
    }
    let mut order: Vec<_> = function.blocks.ids().collect();
    let mut follows = function.blocks.side_table(None);
    // The entry stays first.
    for (start, &head) in order.iter().enumerate().skip(1) {
        let Some(foot) = feet[head] else { continue };
        let runs_on = |&block: &BlockId| {
            jump(block)
                .is_some_and(|next| next.index() == block.index() + 1 && feet[next].is_none())
        };
        let test =
            &order[start..=start + order[start..].iter().take_while(|it| runs_on(it)).count()];
        let last = test[test.len() - 1];
        if matches!(function.blocks[last].terminator, Terminator::Branch { .. }) {
            test.iter().for_each(|&block| follows[block] = Some(foot));
        }
    }
    order.sort_by_key(|&block| (follows[block].unwrap_or(block), follows[block].is_some()));
    order
}
