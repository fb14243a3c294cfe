//! The code map in `docs/architecture.md` is true of `postroom`.

use std::fs;
use std::path::{Path, PathBuf};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/postroom/src");

/// The modules in the map, from the top down.
fn layers() -> Vec<&'static str> {
    let lines = include_str!("../../docs/architecture.md").lines();
    let rows = lines.skip_while(|line| !line.starts_with("| Module |")).skip(2);
    rows.map_while(|row| row.strip_prefix("| `")?.split('`').next()).collect()
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn each_module_uses_only_those_below_it() {
    let (layers, mut uses) = (layers(), 0);
    for file in files_in(SOURCE.as_ref()).iter().filter(|file| !file.ends_with("lib.rs")) {
        let top = file.strip_prefix(SOURCE).unwrap().with_extension("");
        let place = layers.iter().position(|layer| top.starts_with(layer));
        let allowed = &layers[place.unwrap_or_else(|| panic!("the map lacks {top:?}"))..];
        let text = fs::read_to_string(file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for path in code.flat_map(|line| line.split("crate::").skip(1)) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(
                allowed.contains(&used),
                "{file:?} uses `crate::{path}`, which is not below it"
            );
            uses += 1;
        }
    }
    assert!(uses > 0, "no import was found in {SOURCE}");
}
