// float16 and bfloat16. A vector of either widens exactly to two of float32, and narrows again to nearest even.
#pragma once

#include "vector.h"

namespace {

using Halves = Vector<int16_t>;
using Floats = Vector<float>;
using Words = Vector<uint32_t>;

struct Widened {
    Floats first, second;
};

// Spelt as a load, so that the compiler converts each part straight from memory. Splitting a register takes as long.
template <class Part>
INLINE Part part(Halves x, int number) {
    return load<Part>(reinterpret_cast<const char*>(&x) + number * sizeof(Part));
}

// Drops the low BITS of each lane, to nearest even.
template <int BITS>
INLINE Words round_off(Words words) {
    return (words + ((1u << (BITS - 1)) - 1) + (words >> BITS & 1)) >> BITS;
}

struct BFloat16 {
    static constexpr int16_t INFINITE = 0x7F80;

    static INLINE Widened widen(Halves x) { return {(Floats)((Words)x << 16), (Floats)((Words)x & 0xFFFF0000)}; }

    // A NaN that was computed from bfloat16 has no low bits, so rounding cannot carry it into a number.
    static INLINE Halves narrow(Floats first, Floats second) {
        return (Halves)(round_off<16>((Words)first) | round_off<16>((Words)second) << 16);
    }
};

// `first` has the first half of the lanes, so a widened row can be read from any element.
struct Float16 {
    static constexpr int16_t INFINITE = 0x7C00;

#if VECTOR_BYTES == 64
    // The forms without a mask make GCC 12 warn about its own header.
    static INLINE Widened widen(Halves x) {
        return {_mm512_maskz_cvtph_ps(0xFFFF, part<__m256i>(x, 0)), _mm512_maskz_cvtph_ps(0xFFFF, part<__m256i>(x, 1))};
    }

    static INLINE Halves narrow(Floats first, Floats second) {
        __m512i low = _mm512_castsi256_si512(_mm512_maskz_cvtps_ph(0xFFFF, first, _MM_FROUND_TO_NEAREST_INT));
        __m256i high = _mm512_maskz_cvtps_ph(0xFFFF, second, _MM_FROUND_TO_NEAREST_INT);
        return (Halves)_mm512_maskz_inserti64x4(0xFF, low, high, 1);
    }
#elif VECTOR_BYTES == 32
    static INLINE Widened widen(Halves x) {
        return {_mm256_cvtph_ps(part<__m128i>(x, 0)), _mm256_cvtph_ps(part<__m128i>(x, 1))};
    }

    static INLINE Halves narrow(Floats first, Floats second) {
        return (Halves)_mm256_set_m128i(_mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT),
                                        _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
    }
#elif defined(__aarch64__)
    static INLINE Widened widen(Halves x) {
        return {(Floats)vcvt_f32_f16(vget_low_f16((float16x8_t)x)), (Floats)vcvt_high_f32_f16((float16x8_t)x)};
    }

    static INLINE Halves narrow(Floats first, Floats second) {
        return (Halves)vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)first), (float32x4_t)second);
    }
#else
    using Part = Vector<uint16_t, VECTOR_BYTES / 2>;

    static INLINE Widened widen(Halves x) {
        return {to_float(__builtin_convertvector(part<Part>(x, 0), Words)),
                to_float(__builtin_convertvector(part<Part>(x, 1), Words))};
    }

    static INLINE Halves narrow(Floats first, Floats second) {
        const Part parts[] = {__builtin_convertvector(to_half(first), Part),
                              __builtin_convertvector(to_half(second), Part)};
        return load<Halves>(reinterpret_cast<const char*>(parts));
    }

    static constexpr uint32_t REBIAS = (127 - 15) << 23;

    // 0.5 plus a subnormal float16 is a float32 whose low bits are that float16's.
    static INLINE Floats to_float(Words half) {
        Words magnitude = half & 0x7FFF;
        Words subnormal = (Words)((Floats)(magnitude | 0x3F000000) - 0.5f), normal = (magnitude << 13) + REBIAS;
        Words bits = magnitude < 0x400 ? subnormal : magnitude < 0x7C00 ? normal : normal + REBIAS;
        return (Floats)(bits | (half & 0x8000) << 16);
    }

    static INLINE Words to_half(Floats x) {
        Floats magnitude = (Floats)((Words)x & 0x7FFFFFFF);
        Words subnormal = (Words)(magnitude + 0.5f) & 0x7FF, normal = round_off<13>((Words)magnitude - REBIAS);
        Words beyond = 0x7C00 | ((Words)(x != x) & 0x200);
        Words bits = magnitude < 0x1p-14f ? subnormal : magnitude < 0x1p16f ? normal : beyond;
        return bits | ((Words)x >> 16 & 0x8000);
    }
#endif
};

}  // namespace
