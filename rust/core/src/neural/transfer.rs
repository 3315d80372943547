//! What a hidden unit does to its input.
//!
//! A step has no slope, and a random unit no derivative. Both are trained by passing the error back through the slope of
//! the logistic function at the same input (Bengio, Léonard and Courville, 2013).

use crate::simd::{Real, Simd, tanh_in_place};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Identity,
    Logistic,
    Tanh,
    Relu,
    Step,
    /// Fires with the logistic probability in training, and gives that probability afterwards.
    Stochastic,
}

#[inline(always)]
pub(super) fn logistic<S: Simd, T: Real>(simd: S, values: &mut [T]) {
    let half = T::of(0.5);
    values.iter_mut().for_each(|value| *value *= half);
    tanh_in_place(simd, values);
    values.iter_mut().for_each(|value| *value = half + half * *value);
}

impl Transfer {
    /// In training there is `random`, and `smooth` gets the logistic values of a step or a random unit.
    #[inline(always)]
    pub(super) fn apply<S: Simd, T: Real>(
        self,
        simd: S,
        values: &mut [T],
        smooth: &mut Vec<T>,
        random: Option<&mut fastrand::Rng>,
    ) {
        let flag = |is_set: bool| if is_set { T::of(1.0) } else { T::ZERO };
        if matches!(self, Self::Step | Self::Stochastic) && random.is_some() {
            values.clone_into(smooth);
            logistic(simd, smooth);
        }
        match (self, random) {
            (Self::Identity, _) => {}
            (Self::Tanh, _) => tanh_in_place(simd, values),
            (Self::Relu, _) => {
                values.iter_mut().for_each(|value| *value = if *value < T::ZERO { T::ZERO } else { *value })
            }
            (Self::Step, _) => values.iter_mut().for_each(|value| *value = flag(*value > T::ZERO)),
            (Self::Stochastic, Some(random)) => {
                values
                    .iter_mut()
                    .zip(smooth)
                    .for_each(|(value, chance)| *value = flag(T::of(random.f32().into()) < *chance));
            }
            (Self::Logistic | Self::Stochastic, _) => logistic(simd, values),
        }
    }

    /// Multiplies the errors by the slopes at which the units gave these outputs.
    #[inline(always)]
    pub(super) fn pass_back<T: Real>(self, errors: &mut [T], outputs: &[T], smooth: &[T]) {
        let one = T::of(1.0);
        let pairs = errors.iter_mut().zip(if matches!(self, Self::Step | Self::Stochastic) { smooth } else { outputs });
        match self {
            Self::Identity => {}
            Self::Tanh => pairs.for_each(|(error, &output)| *error *= one - output * output),
            Self::Relu => pairs.for_each(|(error, &output)| *error = if output > T::ZERO { *error } else { T::ZERO }),
            _ => pairs.for_each(|(error, &output)| *error *= output * (one - output)),
        }
    }
}
