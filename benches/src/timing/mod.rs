//! Every timed case, for criterion and for the table of figures alike.

mod cycles;
mod place;
mod preempt;
mod resize;
mod rounds;
mod topology;
mod versions;

use std::hint::black_box;

/// One call that is timed.
pub type Call = Box<dyn FnMut()>;

/// The kernel and its baseline, ready to be called again and again.
pub struct Contest {
    /// The kernel's call.
    pub schedlet: Call,
    /// The plain reference's, if it has one that ends in reasonable time.
    pub plain: Option<Call>,
    /// The decisions in one call.
    pub decisions: u64,
    /// The kernel's state; 0 if that is not counted.
    pub bytes: usize,
}

impl Contest {
    fn of<T>(bytes: usize, mut call: impl FnMut() -> T + 'static) -> Self {
        Self { schedlet: Box::new(move || _ = black_box(call())), plain: None, decisions: 1, bytes }
    }

    fn against<T>(self, mut call: impl FnMut() -> T + 'static) -> Self {
        Self { plain: Some(Box::new(move || _ = black_box(call()))), ..self }
    }
}

/// A feature at one size. Its ids are `feature/schedlet/size` and `feature/plain/size`.
pub struct Case {
    /// What is timed.
    pub feature: &'static str,
    /// On what.
    pub size: String,
    /// Whether its contest has a plain side.
    pub has_plain: bool,
    /// Sets it up, which may take seconds.
    pub build: Box<dyn Fn() -> Contest>,
}

impl Case {
    fn new(
        feature: &'static str,
        size: impl ToString,
        build: impl Fn() -> Contest + 'static,
    ) -> Self {
        Self { feature, size: size.to_string(), has_plain: true, build: Box::new(build) }
    }

    fn alone(self) -> Self {
        Self { has_plain: false, ..self }
    }
}

/// All of them, in the order of the table.
pub fn cases() -> impl Iterator<Item = Case> {
    [
        place::cases,
        preempt::cases,
        topology::cases,
        rounds::cases,
        versions::cases,
        resize::cases,
        cycles::cases,
    ]
    .into_iter()
    .flat_map(|cases| cases())
}

/// Gives each of some items in turn, for ever.
fn in_turn<T: Clone + 'static>(items: impl IntoIterator<Item = T>) -> impl FnMut() -> T + 'static {
    let items: Vec<_> = items.into_iter().collect();
    let mut next = 0;
    move || {
        next = if next >= items.len() { 1 } else { next + 1 };
        black_box(items[next - 1].clone())
    }
}
