//! Imports run one way in every folder of every crate, and as the map in `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const CRATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates");

/// A module or an item, from its crate's name down.
type Name = Vec<String>;

fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Each path in some code, with the braces of a `use` multiplied out.
fn paths_in(code: &str) -> Vec<Name> {
    let (mut paths, mut path, mut prefixes) = (Vec::new(), Name::new(), Vec::new());
    let code = code.replace("::{", "«").replace("::", "·");
    for piece in code.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        path.extend((!word.is_empty()).then(|| word.to_owned()));
        match &piece[word.len()..] {
            "·" => {}
            "«" => prefixes.push(path.clone()),
            end => {
                paths.push(path);
                if end == "}" {
                    prefixes.pop();
                }
                path = prefixes.last().cloned().unwrap_or_default();
            }
        }
    }
    paths
}

/// Every module, with the items of its own crate that it names.
fn modules() -> BTreeMap<Name, Vec<Name>> {
    let crates = fs::read_dir(CRATES).unwrap().map(|entry| entry.unwrap().path().join("src"));
    let read = |file: PathBuf| {
        let name = file.strip_prefix(CRATES).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let name = Name::from_iter(parts.filter(|it| !["src", "mod", "lib"].contains(&&**it)));
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
        (name, paths_in(&code.join("\n")))
    };
    let all = BTreeMap::from_iter(crates.flat_map(|source| files_in(&source)).map(read));
    let absolute = |module: &Name, path: &Name| {
        let up = path.iter().take_while(|part| *part == "super").count();
        let is_child = all.contains_key(&[module, &path[..1]].concat());
        match path[0].as_str() {
            "crate" => Some([&module[..1], &path[1..]].concat()),
            _ if up > 0 || is_child => Some([&module[..module.len() - up], &path[up..]].concat()),
            _ => None,
        }
    };
    let resolve = |(module, paths): (&Name, &Vec<Name>)| {
        let paths = paths.iter().filter(|path| path.len() > 1);
        (module.clone(), paths.filter_map(|path| absolute(module, path)).collect())
    };
    all.iter().map(resolve).collect()
}

/// Which file or folder uses which other beside it. An item that a `mod.rs` only passes on counts as
/// the file's that defines it.
fn imports() -> BTreeSet<(Name, Name)> {
    let (modules, mut imports) = (modules(), BTreeSet::new());
    for (module, items) in &modules {
        for item in items {
            let depth = module.iter().zip(item).take_while(|(a, b)| a == b).count();
            let (Some(user), Some(name)) = (module.get(..=depth), item.get(depth)) else {
                continue;
            };
            let passed_on = modules[&item[..depth]].iter().filter(|it| it.last() == Some(name));
            let mut used = [item].into_iter().chain(passed_on).filter_map(|it| it.get(..=depth));
            let used = used.find(|it| modules.contains_key(*it) && it[..depth] == user[..depth]);
            imports.extend(used.filter(|it| *it != user).map(|it| (user.to_vec(), it.to_vec())));
        }
    }
    imports
}

#[test]
fn no_folder_has_a_circle_of_imports() {
    let mut imports = imports();
    let known = ["executor", "chain"].map(|it| vec!["postroom".to_owned(), it.to_owned()]);
    assert!(imports.contains(&known.into()), "the imports were not found");
    // An import is in no circle if what it uses imports nothing, or if nothing imports its user.
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = imports.iter().cloned().unzip();
        let before = imports.len();
        imports.retain(|(from, to)| users.contains(to) && used.contains(from));
        if imports.len() == before {
            break;
        }
    }
    let circles = imports.iter().map(|(from, to)| from.join("::") + " uses " + &to.join("::"));
    assert!(imports.is_empty(), "{:#?}", Vec::from_iter(circles));
}

#[test]
fn each_module_of_the_core_uses_only_those_below_it_on_the_map() {
    let lines = include_str!("../../docs/architecture.md").lines();
    let rows = lines.skip_while(|line| !line.starts_with("| Module |")).skip(2);
    let map = Vec::from_iter(rows.map_while(|row| row.strip_prefix("| `")?.split('`').next()));
    let place = |name: &Name| {
        map.iter().position(|it| *it == name[1]).unwrap_or_else(|| panic!("the map lacks {name:?}"))
    };
    let is_top = |name: &Name| name.len() == 2 && name[0] == "postroom";
    let places = BTreeSet::from_iter(modules().keys().filter(|it| is_top(it)).map(place));
    assert_eq!(places.len(), map.len(), "the map has a module that is gone");
    for (from, to) in imports().iter().filter(|(from, _)| is_top(from)) {
        assert!(place(from) < place(to), "{from:?} uses {to:?}, which is not below it");
    }
}
