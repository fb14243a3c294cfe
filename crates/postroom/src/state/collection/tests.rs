use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{StateList, StateMap};
use crate::checkpoint::CheckpointId;
use crate::checkpoint::format::put_bin;
use crate::state::State;
use crate::state::disk::Disk;
use crate::state::elements::{Change, Round};

type Saved = BTreeMap<Vec<u8>, Vec<u8>>;

fn restore(saved: &Saved) -> BTreeMap<u16, u32> {
    let mut bytes = Vec::new();
    saved.iter().flat_map(|(key, rest)| [key, rest]).for_each(|part| put_bin(&mut bytes, part));
    let map: StateMap<u16, u32> = StateMap::schema().codec().decode(&bytes).unwrap();
    map.iter().map(|(key, value)| (*key, *value)).collect()
}

#[test]
fn a_map_and_its_saved_changes_equal_a_plain_one_while_its_pages_come_and_go() {
    let schema = StateMap::<u16, u32>::schema();
    let elements = schema.elements.as_ref().unwrap();
    let disk = Arc::new(Disk::new(std::env::temp_dir(), || 1 << 20));
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut map, mut model) = (StateMap::new(), BTreeMap::new());
    let (mut complete, mut base, mut serial, mut increments) = (Saved::new(), None, 0, 0);
    for step in 1..40_000 {
        let (key, other) = (rng.u16(..1500), rng.u16(..1500));
        match rng.u32(..1000) {
            ..500 => assert_eq!(map.insert(key, step), model.insert(key, step)),
            500..700 => assert_eq!(map.remove(&key), model.remove(&key)),
            700..800 => assert_eq!(
                map.get_mut(&key).map(|it| *it += 1),
                model.get_mut(&key).map(|it| *it += 1)
            ),
            800..850 => assert_eq!(map.pop_first(), model.pop_first()),
            850..900 => {
                let range = (Bound::Excluded(key), Bound::Included(other));
                let expected = model.iter().filter(|(it, _)| key < **it && **it <= other);
                assert!(map.range(range).rev().eq(expected.rev()));
            }
            900 => {
                map.remove_range(key..);
                model.retain(|it, _| *it < key);
            }
            901..990 => {
                elements.link(&mut map, &disk);
                elements.page_out(&mut map).unwrap();
            }
            _ if elements.large_len(&map).is_some() => {
                let (id, mut saved, mut is_whole) =
                    (Some(CheckpointId::new(step.into())), complete.clone(), false);
                let mut apply = |change: Change<'_>| match change {
                    Change::Clear => (saved, is_whole) = (Saved::new(), true),
                    Change::Element(key, Some(rest)) => drop(saved.insert(key.into(), rest.into())),
                    Change::Element(key, None) => drop(saved.remove(key)),
                };
                elements.save(&mut map, Round { id, base }, &mut serial, &mut apply).unwrap();
                assert_eq!(restore(&saved), model);
                increments += u32::from(!is_whole);
                if rng.u8(..3) > 0 {
                    (complete, base) = (saved, id);
                }
            }
            _ => {}
        }
        assert_eq!((map.len(), map.get(&other)), (model.len(), model.get(&other)));
    }
    assert!(increments > 50, "only {increments} saves were of changes");
    drop(map);
    assert_eq!(disk.resident_elements.load(Relaxed), 0);
}

#[test]
fn a_list_keeps_its_order_at_every_size() {
    let (mut list, mut model) = (StateList::new(), std::collections::VecDeque::new());
    let mut rng = fastrand::Rng::with_seed(2);
    for step in 0..6000 {
        match rng.u8(..if step < 3000 { 8 } else { 3 }) {
            0 => assert_eq!(list.pop_front(), model.pop_front()),
            1 => assert_eq!(list.pop_back(), model.pop_back()),
            _ => (_, _) = (list.push(step), model.push_back(step)),
        }
        let index = rng.usize(..=model.len());
        assert_eq!(list.get(index), model.get(index));
    }
    assert!(list.iter().eq(&model));
}
