//! Takes changes away from a variation, one in each round, while the terminal still gets it wrong.
//! Every round ends it or makes it smaller, so no terminal can keep it going.

use std::iter::once;

use super::{start::StartingPoint, symptom::Sighting, variation::Variation};

pub struct Shrinking {
    pub variation: Variation,
    pub sighting: Sighting,
    smaller: Vec<Variation>,
}

pub enum ShrinkingStep {
    Smaller(Shrinking),
    /// A second payment has confirmed the sighting, which comes first among all that it showed.
    Smallest(Vec<Sighting>),
    NotRepeated,
}

impl Shrinking {
    pub fn new(variation: Variation, sighting: Sighting, start: &StartingPoint) -> Self {
        Self {
            smaller: variation.smaller_ones(start),
            variation,
            sighting,
        }
    }

    /// Returns the variations of the next round: the same again, and then the smaller ones.
    pub fn trials(&self) -> Vec<Variation> {
        once(&self.variation)
            .chain(&self.smaller)
            .cloned()
            .collect()
    }

    /// `shown` has what each of the trials showed.
    pub fn step(&self, mut shown: Vec<Vec<Sighting>>, start: &StartingPoint) -> ShrinkingStep {
        let symptom = &self.sighting.symptom;
        let mut again = shown.remove(0);
        let Some(place) = again.iter().position(|one| one.symptom == *symptom) else {
            return ShrinkingStep::NotRepeated;
        };
        let mut still_wrong = Vec::new();
        for (smaller, sightings) in self.smaller.iter().zip(shown) {
            let alike = sightings
                .into_iter()
                .filter(|one| one.symptom.is_of_same_rule(symptom));
            still_wrong.extend(alike.map(|sighting| (smaller, sighting)));
        }
        // The same circumstances are preferred, so that one fault does not turn into another.
        let best = still_wrong
            .into_iter()
            .min_by_key(|(_, sighting)| sighting.symptom != *symptom);
        match best {
            Some((smaller, sighting)) => {
                ShrinkingStep::Smaller(Self::new(smaller.clone(), sighting, start))
            }
            None => {
                again.swap(0, place);
                ShrinkingStep::Smallest(again)
            }
        }
    }
}
