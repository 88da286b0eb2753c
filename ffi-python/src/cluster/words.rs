//! The kernel's numbers for labels and their values, which are used again once nothing holds them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Weak};

use schedlet::{Label, Selector, Taint};

use crate::memory::{self, Exhausted, NAME_BYTES, reserved};

/// A word's number, which is the word's for as long as a clone of this lives.
pub(super) type Hold = Arc<u32>;

#[derive(Clone)]
struct Words<T> {
    numbers: HashMap<T, u32>,
    /// A map, since the numbers in another host's snapshot can be far apart.
    words: HashMap<u32, (T, Weak<u32>)>,
    /// Every number below it is taken.
    next: u32,
    sweep_at: usize,
}

impl<T> Default for Words<T> {
    fn default() -> Self {
        Self { numbers: HashMap::new(), words: HashMap::new(), next: 0, sweep_at: 0 }
    }
}

impl<T: Clone + Eq + Hash> Words<T> {
    fn hold(&mut self, word: T, holds: &mut Vec<Hold>) -> u32 {
        let number = self.numbers.get(&word).copied().unwrap_or_else(|| self.add(word));
        holds.extend(self.hold_number(number));
        number
    }

    fn hold_number(&mut self, number: u32) -> Option<Hold> {
        let held = &mut self.words.get_mut(&number)?.1;
        let hold = held.upgrade().unwrap_or_else(|| Arc::new(number));
        *held = Arc::downgrade(&hold);
        Some(hold)
    }

    fn make_room(&mut self, more: usize) -> Result<(), Exhausted> {
        reserved(self.numbers.try_reserve(more))?;
        reserved(self.words.try_reserve(more))
    }

    fn add(&mut self, word: T) -> u32 {
        let len = self.words.len();
        if len >= self.sweep_at {
            for (_, (word, _)) in self.words.extract_if(|_, (_, hold)| hold.strong_count() == 0) {
                self.numbers.remove(&word);
            }
            (self.next, self.sweep_at) = (0, len.max(self.words.len() * 2));
        }
        while self.words.contains_key(&self.next) {
            self.next += 1;
        }
        self.insert(self.next, word);
        self.next
    }

    fn insert(&mut self, number: u32, word: T) {
        self.numbers.insert(word.clone(), number);
        self.words.insert(number, (word, Weak::new()));
    }

    fn is_held(&self, number: u32) -> bool {
        self.words.get(&number).is_some_and(|(_, hold)| hold.strong_count() > 0)
    }

    /// Those that are held.
    fn in_order(&self) -> impl Iterator<Item = (u32, &T)> {
        let held = self.words.iter().filter(|&(&number, _)| self.is_held(number));
        let mut words: Vec<_> = held.map(|(&number, it)| (number, &it.0)).collect();
        words.sort_unstable_by_key(|&(number, _)| number);
        words.into_iter()
    }

    /// Those of some words that are held and pass a test, in the order of their numbers.
    fn held(&self, among: impl Iterator<Item = u32>, test: impl Fn(&T) -> bool) -> Vec<T> {
        let passes = |&number: &u32| self.is_held(number) && test(&self.words[&number].0);
        let held: BTreeSet<_> = among.filter(passes).collect();
        held.iter().map(|number| self.words[number].0.clone()).collect()
    }
}

/// What a label of the kernel stands for. Groups and patterns are in lower case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    Label(String),
    Group(String),
    /// On the nodes that came to match it while a request held it, so that a job which already
    /// waits can go to a group that is new.
    Pattern(String),
}

impl Meaning {
    /// Its kind and its text, as a snapshot has them.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Label(text) => ("label", text),
            Self::Group(text) => ("group", text),
            Self::Pattern(text) => ("pattern", text),
        }
    }

    pub fn of(kind: &str, text: String) -> Option<Self> {
        match kind {
            "label" => Some(Self::Label(text)),
            "group" => Some(Self::Group(text)),
            "pattern" => Some(Self::Pattern(text)),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Vocabulary {
    labels: Words<Meaning>,
    /// Each pattern's label, and the groups that matched when it was first used.
    patterns: BTreeMap<u32, Vec<Hold>>,
    /// A snapshot's patterns. Some were held only by requests that may soon come again.
    pub inherited: Vec<Hold>,
    /// The labels that are levels, which no node need have.
    pub levels: Vec<Hold>,
    /// Values of labels, and keys and values of taints.
    values: Words<String>,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.labels.words.len() + self.values.words.len()
    }

    /// Call before using so many words that may be new.
    pub fn make_room(&mut self, words: usize) -> Result<(), Exhausted> {
        self.labels.make_room(words)?;
        self.values.make_room(words)?;
        memory::afford(words, 2 * NAME_BYTES)
    }

    pub fn label(&mut self, name: &str, holds: &mut Vec<Hold>) -> u32 {
        self.labels.hold(Meaning::Label(name.into()), holds)
    }

    /// The kernel numbers values from 1.
    pub fn value(&mut self, text: &str, holds: &mut Vec<Hold>) -> u32 {
        self.values.hold(text.into(), holds) + 1
    }

    pub fn meaning(&self, label: u32) -> &Meaning {
        &self.labels.words[&label].0
    }

    pub fn text(&self, value: u32) -> &str {
        &self.values.words[&(value - 1)].0
    }

    pub fn labels(&self) -> impl Iterator<Item = (u32, &Meaning)> {
        self.labels.in_order()
    }

    pub fn values(&self) -> impl Iterator<Item = (u32, &String)> {
        self.values.in_order().map(|(number, text)| (number + 1, text))
    }

    /// Each pattern that is held, with the labels of its groups.
    pub fn patterns(&self) -> impl Iterator<Item = (u32, Vec<u32>)> {
        let is_held = |label| {
            self.labels.is_held(label) && matches!(self.meaning(label), Meaning::Pattern(_))
        };
        let held = self.patterns.iter().filter(move |&(&label, _)| is_held(label));
        held.map(|(&label, groups)| (label, groups.iter().map(|it| **it).collect()))
    }

    pub fn restore_label(&mut self, label: u32, meaning: Meaning) {
        self.labels.insert(label, meaning);
    }

    pub fn restore_value(&mut self, value: u32, text: String) {
        self.values.insert(value.wrapping_sub(1), text);
    }

    pub fn restore_pattern(&mut self, label: u32, groups: Vec<Hold>) {
        self.inherited.extend(self.labels.hold_number(label));
        self.patterns.insert(label, groups);
    }

    /// Holds some labels, all of which must be known, and those of some values that are. A group's
    /// value is no word.
    pub fn hold_numbers(&mut self, [labels, values]: &[Vec<u32>; 2]) -> Option<Vec<Hold>> {
        let values = values.iter().filter_map(|it| self.values.hold_number(it.checked_sub(1)?));
        labels.iter().map(|&it| self.labels.hold_number(it)).chain(values.map(Some)).collect()
    }

    pub fn taints(
        &mut self,
        taints: &[(String, Option<String>)],
        holds: &mut Vec<Hold>,
    ) -> Vec<Taint> {
        let taint = |(key, value): &(String, Option<String>)| Taint {
            key: self.value(key, holds),
            value: value.as_ref().map_or(0, |value| self.value(value, holds)),
        };
        taints.iter().map(taint).collect()
    }

    /// The labels of a node that is in these groups.
    pub fn memberships(&mut self, groups: &[String], holds: &mut Vec<Hold>) -> Vec<Label> {
        if groups.is_empty() {
            return Vec::new();
        }
        let mut groups: Vec<_> = groups.iter().map(|group| group.to_lowercase()).collect();
        groups.sort_unstable();
        groups.dedup();
        let patterns = self.labels.held(self.patterns.keys().copied(), |meaning| {
            matches!(meaning, Meaning::Pattern(pattern)
                if groups.iter().any(|group| is_match(pattern, group)))
        });
        let meanings = groups.into_iter().map(Meaning::Group).chain(patterns);
        meanings.map(|it| Label { label: self.labels.hold(it, holds), value: 1 }).collect()
    }

    /// One condition: the node is in a group that matches one of these patterns.
    pub fn in_any(
        &mut self,
        patterns: &[String],
        holds: &mut Vec<Hold>,
    ) -> Result<Vec<Selector>, Exhausted> {
        let first = holds.len();
        for pattern in patterns.iter().map(|pattern| pattern.to_lowercase()) {
            match pattern.contains(['*', '?']) {
                true => self.hold_pattern(pattern, holds)?,
                false => _ = self.labels.hold(Meaning::Group(pattern), holds),
            }
        }
        let selector = |(place, label): (usize, &Hold)| Selector {
            or_else: place > 0,
            ..Selector::exists(**label)
        };
        Ok(holds[first..].iter().enumerate().map(selector).collect())
    }

    /// Holds the labels of which a node that matches has one. Nodes that come while a pattern is
    /// held get its own label, so its groups need finding only once.
    fn hold_pattern(&mut self, pattern: String, holds: &mut Vec<Hold>) -> Result<(), Exhausted> {
        let own = Meaning::Pattern(pattern.clone());
        let was_held = self.labels.numbers.get(&own).is_some_and(|&it| self.labels.is_held(it));
        if !was_held {
            self.patterns.retain(|&label, _| self.labels.is_held(label));
        }
        let label = self.labels.hold(own, holds);
        if !was_held {
            memory::afford(self.labels.words.len(), NAME_BYTES)?;
            let matching = self.labels.held(
                self.labels.words.keys().copied(),
                |meaning| matches!(meaning, Meaning::Group(group) if is_match(&pattern, group)),
            );
            let mut groups = Vec::new();
            matching.into_iter().for_each(|group| _ = self.labels.hold(group, &mut groups));
            self.patterns.insert(label, groups);
        }
        let groups = self.patterns.get(&label).map_or(&[][..], Vec::as_slice);
        memory::afford(groups.len() + holds.len(), NAME_BYTES)?;
        holds.extend_from_slice(groups);
        Ok(())
    }
}

/// Whether a whole name matches a pattern in which `*` is any text and `?` any one character.
fn is_match(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    // What follows the latest `*` in each. On a mismatch, that `*` takes one more character.
    let mut star = None;
    loop {
        let rest = name.clone();
        match (pattern.next(), name.next()) {
            (None, None) => return true,
            (Some('*'), _) => (star, name) = (Some((pattern.clone(), rest.clone())), rest),
            (Some(wanted), Some(letter)) if wanted == '?' || wanted == letter => {}
            _ => {
                let Some((after_star, untaken)) = &mut star else { return false };
                if untaken.next().is_none() {
                    return false;
                }
                (pattern, name) = (after_star.clone(), untaken.clone());
            }
        }
    }
}
