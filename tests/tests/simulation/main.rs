//! postroom's own operators under the simulator, and the simulator itself.
//!
//! ```text
//! POSTROOM_SEEDS=100000 cargo test --release -p postroom-tests --test simulation
//! ```

mod collections;
mod operators;
mod simulator;
