//! Prints a crate's public API from rustdoc's JSON, one item to a line.
//!
//! It leaves out what would change with no change for users, such as the private module that another
//! crate's type is in, and what follows from other lines, such as blanket impls.

use std::collections::HashSet;
use std::error::Error;
use std::path::PathBuf;

use regex_lite::Regex;

fn main() -> Result<(), Box<dyn Error>> {
    let json = PathBuf::from(std::env::args_os().nth(1).ok_or("give the path of rustdoc's JSON")?);
    let name = json.file_stem().ok_or("give a file, not a folder")?.display();
    let api = public_api::Builder::from_rustdoc_json(&json).omit_blanket_impls(true).build()?;

    let shortenings = [
        (Regex::new(r"\b(?:core|alloc|std)::(fmt|io)::(?:[a-z_]+::)*")?, "$1::"),
        (Regex::new(r"\b(?:core|alloc|std)::(?:[a-z_]+::)+")?, ""),
        (Regex::new(&format!(r"\b{name}::"))?, ""),
        (Regex::new(r"\b(postroom\w*|serde\w*)::(?:[a-z_]+::)+")?, "$1::"),
    ];
    let shorten = |line: String| {
        shortenings.iter().fold(line, |line, (long, short)| long.replace_all(&line, *short).into())
    };
    let lines: Vec<_> = api.items().map(|item| (item, shorten(item.to_string()))).collect();

    let trait_impl = Regex::new(r"^(?:unsafe )?impl\b.* for [^<]")?;
    let trait_impls: HashSet<_> =
        lines.iter().filter(|(_, line)| trait_impl.is_match(line)).map(|it| it.0.id()).collect();
    let minor = Regex::new(
        r"[ !](?:Freeze|UnsafeUnpin|(?:Ref)?UnwindSafe|StructuralPartialEq|Unpin) for ",
    )?;
    let declaration = Regex::new(r"\bpub (?:struct|enum|trait|use|fn [a-z_:]+[<(])")?;
    let mut listed = HashSet::new();
    for (item, line) in &lines {
        let in_trait_impl = item.parent_id().is_some_and(|parent| trait_impls.contains(&parent));
        let is_implied = in_trait_impl && line.starts_with("pub fn ");
        // An item that has two paths is listed under both, but its members only once.
        let is_repeat = !listed.insert(item.id()) && !declaration.is_match(line);
        if !is_implied && !is_repeat && !minor.is_match(line) {
            println!("{line}");
        }
    }
    Ok(())
}
