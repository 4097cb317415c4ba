// The arithmetic of each operation, on one vector of each operand. `Lane` is the type of a vector's lanes.
#pragma once

#include "halves.h"
#include "vector.h"

namespace {

template <class T>
struct Lanes {
    using Lane = T;
    using V = Vector<T>;
};

template <class T>
struct Copy : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x) { return x; }
};

template <class T>
struct Not : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x) { return ~x; }
};

template <class T>
struct And : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x, Vector<T> y) { return x & y; }
};

template <class T>
struct Or : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x, Vector<T> y) { return x | y; }
};

template <class T>
struct Xor : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x, Vector<T> y) { return x ^ y; }
};

// A bitwise operation on bool. Any nonzero byte is true, and the result is 0 or 1.
template <template <class> class Bitwise>
struct Logical : Lanes<uint8_t> {
    template <class... Operands>
    static INLINE V apply(Operands... operands) {
        return Bitwise<uint8_t>::apply((V)(operands != 0)...) & 1;
    }
};

// Shifts in zeros. T is unsigned, so a negative count is past the width, and gives 0.
template <class T, bool LEFT>
struct Shift : Lanes<T> {
    static constexpr T BITS = 8 * sizeof(T);

    static INLINE Vector<T> apply(Vector<T> x, Vector<T> count) {
#if VECTOR_BYTES == 32
        // These instructions give 0 past the width by themselves, which C++'s operators cannot say.
        const auto a = (__m256i)x, b = (__m256i)count;
        if constexpr (BITS == 32) return (Vector<T>)(LEFT ? _mm256_sllv_epi32(a, b) : _mm256_srlv_epi32(a, b));
        if constexpr (BITS == 64) return (Vector<T>)(LEFT ? _mm256_sllv_epi64(a, b) : _mm256_srlv_epi64(a, b));
#endif
        return (count & T(-BITS)) == 0 ? within_width(x, count) : Vector<T>{};
    }

    // Any value comes of a count that is past the width.
    static INLINE Vector<T> within_width(Vector<T> x, Vector<T> count) {
        if constexpr (sizeof(T) >= NARROWEST_SHIFT) {
            return by(x, count & (BITS - 1));
        } else if constexpr (2 * sizeof(T) == NARROWEST_SHIFT) {
            // Two lanes make one that can be shifted, once by the count of each.
            using Pair = std::conditional_t<sizeof(T) == 1, uint16_t, uint32_t>;
            constexpr Pair LOW = T(-1), HIGH = LOW << BITS;
            const auto pairs = (Vector<Pair>)x, counts = (Vector<Pair>)(count & (BITS - 1));
            return (Vector<T>)((by(pairs & LOW, counts & LOW) & LOW) | (by(pairs & HIGH, counts >> BITS) & HIGH));
        } else {
            // Bytes get one shift by a constant for each bit of the count, which is moved to the sign to select it.
            auto selectors = (Vector<uint8_t>)((Vector<uint16_t>)count << 5);
            x = (Vector<int8_t>)selectors < 0 ? bytes_by<4>(x) : x;
            x = (Vector<int8_t>)(selectors += selectors) < 0 ? bytes_by<2>(x) : x;
            return (Vector<int8_t>)(selectors += selectors) < 0 ? (LEFT ? x + x : bytes_by<1>(x)) : x;
        }
    }

    template <class V, class Count>
    static INLINE V by(V x, Count count) {
        return LEFT ? x << count : x >> count;
    }

    template <int COUNT>
    static INLINE Vector<T> bytes_by(Vector<T> x) {
        return (Vector<T>)by((Vector<uint16_t>)x, COUNT) & T(LEFT ? 0xFF << COUNT : 0xFF >> COUNT);
    }
};

template <class T>
using LeftShift = Shift<T, true>;

template <class T>
using LogicalRightShift = Shift<T, false>;

// Flipping a negative value before and after turns the zeros that are shifted in into ones.
template <class T>
struct ArithmeticRightShift : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x, Vector<T> count) {
#if VECTOR_BYTES == 32
        if constexpr (sizeof(T) == 4) return (Vector<T>)_mm256_srav_epi32((__m256i)x, (__m256i)count);
#endif
        Vector<T> sign = (Vector<T>)((Vector<std::make_signed_t<T>>)x < 0);
        return LogicalRightShift<T>::apply(x ^ sign, count) ^ sign;
    }
};

template <class T>
struct Mul : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x, Vector<T> y, Vector<T> low, Vector<T> high) {
        Vector<T> product;
        if constexpr (std::is_integral_v<T>) {
            using Wrapping = Vector<std::make_unsigned_t<T>>;
            product = (Vector<T>)((Wrapping)x * (Wrapping)y);
        } else {
            product = x * y;
        }
        Vector<T> raised = product < low ? low : product;
        return high < raised ? high : raised;
    }
};

// The product is rounded before it is clamped, and compared as integers so that it need not be widened again.
template <class Half>
struct HalfMul : Lanes<int16_t> {
    static INLINE V apply(V x, V y, V low, V high) {
        Widened a = Half::widen(x), b = Half::widen(y);
        V product = Half::narrow(a.first * b.first, a.second * b.second);
        V floor = is_nan(low) ? V{} - 0x7FFF : order(low), ceiling = is_nan(high) ? V{} + 0x7FFF : order(high);
        V raised = ceiling < floor ? high : low;
        V clamped = order(product) < floor ? raised : ceiling < order(product) ? high : product;
        return is_nan(product) ? product : clamped;
    }

    static INLINE V is_nan(V x) { return (x & 0x7FFF) > Half::INFINITE; }

    // Integers that compare as the floats do. Both zeros give 0.
    static INLINE V order(V x) { return ((x & 0x7FFF) ^ (x >> 15)) - (x >> 15); }
};

// The build turns contraction off, so this rounds twice.
template <class T>
struct Affine : Lanes<T> {
    static INLINE Vector<T> apply(Vector<T> x, Vector<T> scale, Vector<T> bias) { return x * scale + bias; }
};

template <class Half>
struct HalfAffine : Lanes<int16_t> {
    static INLINE V apply(V x, V scale, V bias) { return apply(x, Half::widen(scale), Half::widen(bias)); }

    static INLINE V apply(V x, Widened scale, Widened bias) {
        Widened wide = Half::widen(x);
        return Half::narrow(wide.first * scale.first + bias.first, wide.second * scale.second + bias.second);
    }
};

}  // namespace
