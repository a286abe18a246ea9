//! Finds the manifests that a path stands for.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::error::InputError;

/// A file itself, or the YAML and JSON files under a folder, in a stable order.
pub fn under(path: &Path, may_be_empty: bool) -> Vec<Result<PathBuf, InputError>> {
    if path == Path::new("-") || !path.is_dir() {
        return vec![Ok(path.into())];
    }
    // Folders that link to each other can be reached in a great many ways.
    let mut entered = HashSet::new();
    let mut is_new =
        |folder: &Path| folder.canonicalize().map_or(true, |real| entered.insert(real));
    let mut found: Vec<_> = WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry: &DirEntry| {
            (entry.depth() == 0 || entry.file_name() != ".git")
                && (!entry.file_type().is_dir() || is_new(entry.path()))
        })
        .filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && is_manifest(entry.path()))
                .then(|| Ok(entry.into_path())),
            Err(error) => {
                let file = error.path().unwrap_or(path);
                // A link to a parent, or a dead link to anything else, hides no manifest.
                let cause = error
                    .io_error()
                    .filter(|cause| cause.kind() != io::ErrorKind::NotFound || is_manifest(file))?;
                Some(Err(InputError::new(file.to_string_lossy(), cause)))
            }
        })
        .collect();
    if found.is_empty() && !may_be_empty {
        found.push(Err(InputError::new(
            path.to_string_lossy(),
            "the folder holds no .yaml, .yml or .json file",
        )));
    }
    found
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    })
}
