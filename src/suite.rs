//! Finds the launch files under some paths.

use std::collections::HashSet;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::failure::{Failure, Result};

/// Each named file, and the `.ron` files in each folder in the order of their names, each once.
/// Finding none is a failure.
pub fn find_launches(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for root in paths {
        if !root.metadata().map_err(|error| Failure::file("read", root, &error))?.is_dir() {
            found.push(root.clone());
            continue;
        }
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            let path = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.into_path(),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => error.path().unwrap_or(root).to_owned(),
            };
            // A folder that cannot be listed may hide launches, so it becomes a case that fails.
            if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ron")) || path.is_dir()
            {
                found.push(path);
            }
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(std::path::absolute(path).unwrap_or_else(|_| path.clone())));
    if found.is_empty() {
        let paths: Vec<_> = paths.iter().map(|path| format!("`{}`", path.display())).collect();
        return Err(Failure::Message(format!("no launch file (.ron) in {}", paths.join(", "))));
    }
    Ok(found)
}
