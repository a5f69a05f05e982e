//! Tests of whole attempts, on a paused clock.

mod own_delay;
