//! Scores, rules and the settings of rounds, to and from Python's records.

use pyo3::prelude::*;
use schedlet::replay::Policy;
use schedlet::{FairnessTest, Order, Ranking, RoundSettings, Rules, Score};

use super::convert::{
    TICKS_PER_SECOND, integer, limit, optional_seconds, optional_ticks, seconds, ticks, variant,
    word,
};
use crate::errors::InputError;

/// The order "smallest" ages jobs after two days. The kernel's own default takes a tick for a second.
const SMALLEST_AGEING_TICKS: u64 = 2 * 24 * 3600 * TICKS_PER_SECOND;

#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct RulesSpec {
    ranking: String,
    test: String,
    improvement_min_percent: i64,
    run_min: f64,
    spare: bool,
    retry: bool,
    gangs_yield: bool,
}

impl RulesSpec {
    pub fn of(rules: &Rules) -> Self {
        Self {
            ranking: word(rules.ranking),
            test: word(rules.test),
            improvement_min_percent: rules.improvement_min_percent.into(),
            run_min: seconds(rules.run_min_ticks),
            spare: rules.spare,
            retry: rules.retry,
            gangs_yield: rules.gangs_yield,
        }
    }

    pub fn rules(&self) -> PyResult<Rules> {
        let percent = self.improvement_min_percent;
        Ok(Rules {
            ranking: variant("ranking", &self.ranking, Ranking::from_repr)?,
            test: variant("test", &self.test, FairnessTest::from_repr)?,
            improvement_min_percent: integer("improvement_min_percent", percent)?,
            run_min_ticks: ticks("run_min", self.run_min)?,
            spare: self.spare,
            retry: self.retry,
            gangs_yield: self.gangs_yield,
        })
    }
}

#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct RoundSettingsSpec {
    order: String,
    backfill: bool,
    depth: Option<i64>,
    preempt: bool,
    starved: f64,
    owed: f64,
    retry: f64,
    half_life: Option<f64>,
    ageing: Option<f64>,
    avoid: f64,
    look_back: Option<i64>,
    starts_max: Option<i64>,
    evictions_max: Option<i64>,
    overtake_limited: bool,
    period: f64,
    period_offset: f64,
    age_weight: i64,
    age_max: f64,
    fair_share_weight: i64,
}

impl RoundSettingsSpec {
    pub fn of(settings: &RoundSettings) -> Self {
        let optional = |count: u32| (count > 0).then_some(count.into());
        Self {
            order: word(settings.order),
            backfill: settings.backfill,
            depth: optional(settings.depth),
            preempt: settings.preempt,
            starved: seconds(settings.starved_ticks),
            owed: seconds(settings.owed_ticks),
            retry: seconds(settings.retry_ticks),
            half_life: optional_seconds(settings.half_life_ticks),
            ageing: optional_seconds(given_ageing(settings)),
            avoid: seconds(settings.avoid_ticks),
            look_back: optional(settings.look_back),
            starts_max: optional(settings.starts_max),
            evictions_max: optional(settings.evictions_max),
            overtake_limited: settings.overtake_limited,
            period: seconds(settings.period_ticks),
            period_offset: seconds(settings.period_offset_ticks),
            age_weight: settings.age_weight.into(),
            age_max: seconds(settings.age_max_ticks),
            fair_share_weight: settings.fair_share_weight.into(),
        }
    }

    pub fn settings(&self) -> PyResult<RoundSettings> {
        let order = variant("order", &self.order, Order::from_repr)?;
        if self.period == 0.0 {
            return Err(InputError::new_err("period must be above 0"));
        }
        Ok(RoundSettings {
            order,
            backfill: self.backfill,
            depth: limit("depth", self.depth)?,
            preempt: self.preempt,
            starved_ticks: ticks("starved", self.starved)?,
            owed_ticks: ticks("owed", self.owed)?,
            retry_ticks: ticks("retry", self.retry)?,
            half_life_ticks: optional_ticks("half_life", self.half_life)?,
            ageing_ticks: match (order, self.ageing) {
                (Order::Smallest, None) => SMALLEST_AGEING_TICKS,
                (_, given) => optional_ticks("ageing", given)?,
            },
            avoid_ticks: ticks("avoid", self.avoid)?,
            look_back: limit("look_back", self.look_back)?,
            starts_max: limit("starts_max", self.starts_max)?,
            evictions_max: limit("evictions_max", self.evictions_max)?,
            overtake_limited: self.overtake_limited,
            period_ticks: ticks("period", self.period)?.max(1),
            period_offset_ticks: ticks("period_offset", self.period_offset)?,
            age_weight: integer("age_weight", self.age_weight)?,
            age_max_ticks: ticks("age_max", self.age_max)?,
            fair_share_weight: integer("fair_share_weight", self.fair_share_weight)?,
        })
    }
}

/// The ageing as Python gave it, where 0 is None.
pub(super) fn given_ageing(settings: &RoundSettings) -> u64 {
    match (settings.order, settings.ageing_ticks) {
        (Order::Smallest, SMALLEST_AGEING_TICKS) => 0,
        (_, given) => given,
    }
}

/// The same settings, with each duration in another tick.
pub(super) fn rescaled(mut settings: RoundSettings, convert: impl Fn(u64) -> u64) -> RoundSettings {
    for ticks in [
        &mut settings.starved_ticks,
        &mut settings.owed_ticks,
        &mut settings.retry_ticks,
        &mut settings.half_life_ticks,
        &mut settings.ageing_ticks,
        &mut settings.avoid_ticks,
        &mut settings.period_ticks,
        &mut settings.period_offset_ticks,
        &mut settings.age_max_ticks,
    ] {
        *ticks = convert(*ticks);
    }
    settings
}

/// The fields of Armada's rules.
#[pyfunction]
pub(super) fn armada_rules() -> RulesSpec {
    RulesSpec::of(&Rules::armada())
}

/// The names of the built-in scores.
#[pyfunction]
pub(super) fn scores() -> Vec<String> {
    (0..).map_while(Score::from_repr).map(word).collect()
}

/// The names of a replay's policies.
#[pyfunction]
pub(super) fn policies() -> Vec<String> {
    (0..).map_while(Policy::from_repr).map(word).collect()
}
