//! Numbers held as the sum of two floats, good to about 31 digits (Dekker, 1971).

use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Default)]
pub(super) struct Twofold {
    pub high: f64,
    pub low: f64,
}

impl Twofold {
    #[inline(always)]
    pub fn new(high: f64, low: f64) -> Self {
        Self { high, low }
    }

    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        Self::new(a * b, a.mul_add(b, -(a * b)))
    }

    #[inline(always)]
    fn sum(a: f64, b: f64) -> Self {
        let (high, taken) = (a + b, (a + b) - a);
        Self::new(high, (a - (high - taken)) + (b - taken))
    }

    /// Adds this to a number whose two parts are stored apart.
    #[inline(always)]
    pub fn add_to(self, high: &mut f64, low: &mut f64) {
        Self { high: *high, low: *low } = Self::new(*high, *low) + self;
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        Self::sum(root, (self - Self::product(root, root)).high / (2.0 * root))
    }
}

impl Add for Twofold {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        let rest = low + (self.low + other.low);
        Self::new(high + rest, rest - ((high + rest) - high))
    }
}

impl Neg for Twofold {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl Sub for Twofold {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Twofold {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self::new(high, self.high.mul_add(other.low, self.low.mul_add(other.high, low)))
    }
}

impl Div for Twofold {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let first = self.high / other.high;
        Self::sum(first, (self - other * Self::new(first, 0.0)).high / other.high)
    }
}
