//! What generic vector code needs to know about `f32` and `f64`.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{SimdFloatElement, f32x16, f64x8, u32x16, u64x8};

/// The low bits of a value that `Real::tagged` gives over to its position.
pub(super) const TAG_BITS: u32 = 12;

pub trait Real: SimdFloatElement + Pod + Send + Sync {
    /// One cache line of numbers, in memory.
    type Line: Pod + Send + Sync + AsRef<[Self]> + AsMut<[Self]>;
    /// One cache line of numbers, in registers.
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;

    const LANES: usize;
    const IS_DOUBLE: bool = Self::LANES == 8;
    const ZERO: Self;
    /// Half the distance from one to the next number.
    const ROUNDING: f64;
    /// The smallest divisor that cannot overflow the quotients of the solver.
    const FLATTEST: f64;
    /// `(2^r - 1) / r` on [-1/2, 1/2], highest power first.
    const EXP2_SERIES: &'static [Self];
    /// Powers of two below this are raised to it. In `f64` that gives zero; in `f32` it keeps sums clear of subnormals.
    const EXP2_FLOOR: Self;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn load<S: Simd>(simd: S, line: &Self::Line) -> Self::Vector<S>;
    fn store<S: Simd>(vector: Self::Vector<S>, line: &mut Self::Line);
    /// Adds the lanes to `LANES` sums in `f64`.
    fn add_wide<S: Simd>(simd: S, vector: Self::Vector<S>, sums: &mut [f64]);
    /// `2^n` for whole `n` in the normal range, and zero for the `n` just below.
    fn power_of_two<S: Simd>(n: Self::Vector<S>) -> Self::Vector<S>;
    /// Writes each lane's position into its lowest bits, so that one `min` or `max` finds both value and place.
    fn tagged<S: Simd>(simd: S, vector: Self::Vector<S>, line: usize) -> Self::Vector<S>;
    fn tag(self) -> usize;

    /// `vector 2^n`
    #[inline(always)]
    fn scaled<S: Simd>(_: S, vector: Self::Vector<S>, n: Self::Vector<S>) -> Self::Vector<S> {
        vector * Self::power_of_two(n)
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S> {
        Self::Vector::<S>::splat(simd, value)
    }
}

macro_rules! lanewise {
    ($float:ty, $bits:ty, $vector:ident, $bit_vector:ident, $lanes:literal) => {
        type Line = [$float; $lanes];
        type Vector<S: Simd> = $vector<S>;

        const LANES: usize = $lanes;
        const ZERO: Self = 0.0;
        const ROUNDING: f64 = <$float>::EPSILON as f64 / 2.0;

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as $float
        }

        #[inline(always)]
        fn wide(self) -> f64 {
            self.into()
        }

        #[inline(always)]
        fn load<S: Simd>(simd: S, line: &Self::Line) -> $vector<S> {
            $vector::load_array_ref(simd, line)
        }

        #[inline(always)]
        fn store<S: Simd>(vector: $vector<S>, line: &mut Self::Line) {
            vector.store_array(line);
        }

        #[inline(always)]
        fn power_of_two<S: Simd>(n: $vector<S>) -> $vector<S> {
            // Adding this leaves `n`, biased as an exponent, in the low bits.
            const SHIFT: $float = 1.5 / <$float>::EPSILON + (<$float>::MAX_EXP - 1) as $float;
            $vector::from_bits((n + SHIFT).to_bits() << (<$float>::MANTISSA_DIGITS - 1))
        }

        #[inline(always)]
        fn tagged<S: Simd>(simd: S, vector: $vector<S>, line: usize) -> $vector<S> {
            let positions = $bit_vector::from_fn(simd, |lane| lane as $bits) + (line * $lanes) as $bits;
            $vector::from_bits(vector.to_bits() & (<$bits>::MAX << TAG_BITS) | positions)
        }

        #[inline(always)]
        fn tag(self) -> usize {
            (self.to_bits() % (1 << TAG_BITS)) as usize
        }
    };
}

impl Real for f32 {
    lanewise!(f32, u32, f32x16, u32x16, 16);

    // A minimax fit of the relative error, 9.2e-8.
    #[expect(clippy::approx_constant, reason = "fitted, and not quite ln 2")]
    const EXP2_SERIES: &'static [f32] = &[0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, 0.693_147];
    const EXP2_FLOOR: f32 = -80.0;
    const FLATTEST: f64 = 1e-20;

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn scaled<S: Simd>(simd: S, vector: f32x16<S>, n: f32x16<S>) -> f32x16<S> {
        use std::arch::x86_64::{__m512, _mm512_scalef_ps};
        fearless_simd::kernel!(
            #[inline(always)]
            fn scale(_avx512: Avx512, vector: __m512, n: __m512) -> __m512 {
                _mm512_scalef_ps(vector, n)
            }
        );
        match simd.level().as_avx512() {
            Some(avx512) => scale(avx512, vector.into(), n.into()).simd_into(simd),
            None => vector * Self::power_of_two(n),
        }
    }

    #[inline(always)]
    fn add_wide<S: Simd>(simd: S, vector: f32x16<S>, sums: &mut [f64]) {
        let (low, high) = vector.widen();
        f64::add_wide(simd, low, &mut sums[..8]);
        f64::add_wide(simd, high, &mut sums[8..]);
    }
}

impl Real for f64 {
    lanewise!(f64, u64, f64x8, u64x8, 8);

    // A Chebyshev fit, good to 1.3e-17.
    const EXP2_SERIES: &'static [f64] = &[
        4.454_960_598_186_518_6e-10,
        7.072_585_949_269_223e-9,
        1.017_806_244_584_577_4e-7,
        1.321_544_258_792_169e-6,
        1.525_273_382_983_612e-5,
        1.540_353_044_173_605e-4,
        1.333_355_814_641_693_6e-3,
        9.618_129_107_606_888e-3,
        5.550_410_866_482_16e-2,
        0.240_226_506_959_100_97,
        std::f64::consts::LN_2,
    ];
    const EXP2_FLOOR: f64 = -1023.0;
    const FLATTEST: f64 = 1e-200;

    #[inline(always)]
    fn add_wide<S: Simd>(simd: S, vector: f64x8<S>, sums: &mut [f64]) {
        (f64x8::from_slice(simd, sums) + vector).store_slice(sums);
    }
}

/// `len`, rounded up to whole lines of either type.
#[inline(always)]
pub fn padded(len: usize) -> usize {
    len.next_multiple_of(f32::LANES)
}

/// The whole lines in `values`.
#[inline(always)]
pub fn lines<T: Real>(values: &[T]) -> &[T::Line] {
    bytemuck::cast_slice(&values[..values.len() / T::LANES * T::LANES])
}

#[inline(always)]
pub fn lines_mut<T: Real>(values: &mut [T]) -> &mut [T::Line] {
    let whole = values.len() / T::LANES * T::LANES;
    bytemuck::cast_slice_mut(&mut values[..whole])
}
