//! The kernel's numbers for labels and their values, which are used again once nothing holds them.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Weak};

use schedlet::{Label, Selector, Taint};

use crate::memory::{self, Exhausted, NAME_BYTES, reserved};

/// A word's number, which is the word's for as long as a clone of this lives.
pub(super) type Hold = Arc<u32>;

#[derive(Clone)]
struct Words<T> {
    numbers: HashMap<T, u32>,
    words: Vec<(T, Weak<u32>)>,
    free: Vec<u32>,
    sweep_at: usize,
}

impl<T> Default for Words<T> {
    fn default() -> Self {
        Self { numbers: HashMap::new(), words: Vec::new(), free: Vec::new(), sweep_at: 0 }
    }
}

impl<T: Clone + Eq + Hash> Words<T> {
    fn hold(&mut self, word: T, holds: &mut Vec<Hold>) -> u32 {
        let number = self.numbers.get(&word).copied().unwrap_or_else(|| self.add(word));
        let held = &mut self.words[number as usize].1;
        let hold = held.upgrade().unwrap_or_else(|| Arc::new(number));
        *held = Arc::downgrade(&hold);
        holds.push(hold);
        number
    }

    fn make_room(&mut self, more: usize) -> Result<(), Exhausted> {
        reserved(self.numbers.try_reserve(more))?;
        memory::make_room(&mut self.words, more)?;
        memory::make_room(&mut self.free, self.numbers.len() + more)
    }

    fn add(&mut self, word: T) -> u32 {
        if self.numbers.len() >= self.sweep_at {
            let unheld = |number: &u32| self.words[*number as usize].1.strong_count() == 0;
            self.free.extend(self.numbers.extract_if(|_, n| unheld(n)).map(|(_, number)| number));
            self.free.sort_unstable_by(|a, b| b.cmp(a));
            self.sweep_at = self.words.len().max(self.numbers.len() * 2);
        }
        let number = self.free.pop().unwrap_or(self.words.len() as u32);
        match self.words.get_mut(number as usize) {
            Some(place) => place.0 = word.clone(),
            None => self.words.push((word.clone(), Weak::new())),
        }
        self.numbers.insert(word, number);
        number
    }

    /// Those of some words that are held and pass a test.
    fn held(&self, among: impl Iterator<Item = u32>, test: impl Fn(&T) -> bool) -> Vec<T> {
        let held = among
            .map(|number| &self.words[number as usize])
            .filter(|(word, hold)| hold.strong_count() > 0 && test(word));
        held.map(|(word, _)| word.clone()).collect()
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

#[derive(Clone, Default)]
pub(super) struct Vocabulary {
    labels: Words<Meaning>,
    /// Every label that is a pattern, among others that once were.
    patterns: BTreeSet<u32>,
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
        &self.labels.words[label as usize].0
    }

    pub fn text(&self, value: u32) -> &str {
        &self.values.words[value as usize - 1].0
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
        let patterns = self.labels.held(self.patterns.iter().copied(), |meaning| {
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
        let mut selectors = Vec::new();
        for pattern in patterns.iter().map(|pattern| pattern.to_lowercase()) {
            let mut meanings = vec![Meaning::Group(pattern.clone())];
            if pattern.contains(['*', '?']) {
                memory::afford(self.labels.words.len() + selectors.len(), NAME_BYTES)?;
                meanings = self.labels.held(
                    0..self.labels.words.len() as u32,
                    |meaning| matches!(meaning, Meaning::Group(group) if is_match(&pattern, group)),
                );
                self.patterns.insert(self.labels.hold(Meaning::Pattern(pattern.clone()), holds));
                meanings.push(Meaning::Pattern(pattern));
            }
            for meaning in meanings {
                let selector = Selector::exists(self.labels.hold(meaning, holds));
                selectors.push(Selector { or_else: !selectors.is_empty(), ..selector });
            }
        }
        Ok(selectors)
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
