// The one loop over a block, and the table of its instances.
#pragma once

#include "operations.h"
#include "vector.h"

namespace {

// In a shorter row, aligning the stores costs more than it saves.
constexpr Size ALIGN_FROM = 8 * VECTOR_BYTES;

// One row of an operand.
template <class T, bool REPEATS>
struct Reader {
    const char* row;
    Vector<T> repeated;

    INLINE explicit Reader(const char* start) : row(start), repeated(REPEATS ? splat<T>(start) : Vector<T>{}) {}

    INLINE Vector<T> at(Size offset) const { return REPEATS ? repeated : load<Vector<T>>(row + offset); }

    INLINE void prefetch(Size offset) const {
        if (!REPEATS) __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(row) + offset));
    }
};

// A row of float16 that is widened once, and then serves many rows of the result.
struct WidenedReader {
    const char* floats;

    INLINE WidenedReader(const char* row, Size bytes, char* room) : floats(room) {
        for (Size i = 0; i < bytes; i += VECTOR_BYTES) {
            const Size offset = std::min(i, bytes - VECTOR_BYTES);
            const Widened wide = Float16::widen(load<Halves>(row + offset));
            store(room + 2 * offset, wide.first);
            store(room + 2 * offset + VECTOR_BYTES, wide.second);
        }
    }

    INLINE Widened at(Size offset) const {
        return {load<Floats>(floats + 2 * offset), load<Floats>(floats + 2 * offset + VECTOR_BYTES)};
    }

    INLINE void prefetch(Size) const {}
};

// A whole vector covers each end, and may overlap the rest. The two are computed first and stored last, so that a
// result that replaces its input is never read back.
template <class Op, class... Readers>
INLINE void store_row(char* out, Size bytes, Readers... operands) {
    const Size last = bytes - VECTOR_BYTES;
    const auto head = Op::apply(operands.at(0)...), tail = Op::apply(operands.at(last)...);
    Size i = VECTOR_BYTES - (bytes >= ALIGN_FROM ? uintptr_t(out) % VECTOR_BYTES : 0);
    for (; i < last; i += VECTOR_BYTES) store(out + i, Op::apply(operands.at(i)...));
    store(out, head);
    store(out + last, tail);
}

// The CPU gathers streamed bytes until it has a whole cache line, so they go in order.
template <class Op, class... Readers>
INLINE void stream_row(char* out, Size bytes, Readers... operands) {
    const Size last = bytes - VECTOR_BYTES;
    // The CPU's own prefetching keeps up with long rows, and asking far ahead only disturbs it there.
    const Size ahead = bytes < 16 * LINE ? 48 * LINE : 4 * LINE;
    Size i = -uintptr_t(out) % VECTOR_BYTES;
    (operands.prefetch(ahead), ...);
    if (i) stream_part(out, Op::apply(operands.at(0)...), 0, i);
    for (; i <= last; i += VECTOR_BYTES) {
        (operands.prefetch(i + ahead), ...);
        stream(out + i, Op::apply(operands.at(i)...));
    }
    if (i < bytes) stream_part(out + last, Op::apply(operands.at(last)...), i - last, VECTOR_BYTES);
}

template <class Op, unsigned REPEATS, size_t... K>
void run_block(const Block& shared) {
    using T = typename Op::Lane;
    const Block block = shared;  // No store can change a copy, so it stays in registers.
    if (block.stream) {
        for (Size row = 0; row < block.rows; row++) {
            stream_row<Op>(block.out[row], block.row_bytes, Reader<T, (REPEATS >> K & 1)>(block.operands[K][row])...);
        }
    } else {
        for (Size row = 0; row < block.rows; row++) {
            store_row<Op>(block.out[row], block.row_bytes, Reader<T, (REPEATS >> K & 1)>(block.operands[K][row])...);
        }
    }
}

// Converting float16 takes longer than the arithmetic, so a scale and a bias that the rows share are widened once.
void run_float16_affine(const Block& shared) {
    using Op = HalfAffine<Float16>;
    constexpr Size LONGEST = 4 << 10;  // Both rows then fit in the first-level cache.
    const Block block = shared;
    const auto& [x, scale, bias, unused] = block.operands;
    if (block.rows == 1 || scale.stride || bias.stride || block.row_bytes > LONGEST) {
        return run_block<Op, 0b000, 0, 1, 2>(block);
    }
    alignas(LINE) static thread_local char room[2][2 * LONGEST + LINE];
    const Size skew = 2 * uintptr_t(block.out.data) % LINE;  // The loads are then aligned where the stores are.
    const WidenedReader scales(scale.data, block.row_bytes, room[0] + skew);
    const WidenedReader biases(bias.data, block.row_bytes, room[1] + skew);
    for (Size row = 0; row < block.rows; row++) {
        const Reader<int16_t, false> values(x[row]);
        block.stream ? stream_row<Op>(block.out[row], block.row_bytes, values, scales, biases)
                     : store_row<Op>(block.out[row], block.row_bytes, values, scales, biases);
    }
}

// Each of these knows the patterns of repeating operands that are worth a loop. The walk packs any other.
template <class Op>
Loop unary(unsigned repeats) {
    return repeats == 0 ? run_block<Op, 0, 0> : nullptr;
}

template <class Op>
Loop binary(unsigned repeats) {
    if (repeats == 0b00) return run_block<Op, 0b00, 0, 1>;
    if (repeats == 0b01) return run_block<Op, 0b01, 0, 1>;
    return repeats == 0b10 ? run_block<Op, 0b10, 0, 1> : nullptr;
}

template <class Op>
Loop affine(unsigned repeats) {
    if (repeats == 0b000 && std::is_same_v<Op, HalfAffine<Float16>>) return run_float16_affine;
    if (repeats == 0b000) return run_block<Op, 0b000, 0, 1, 2>;
    return repeats == 0b110 ? run_block<Op, 0b110, 0, 1, 2> : nullptr;
}

template <class Op>
Loop clamped(unsigned repeats) {
    if (repeats == 0b1100) return run_block<Op, 0b1100, 0, 1, 2, 3>;
    if (repeats == 0b1101) return run_block<Op, 0b1101, 0, 1, 2, 3>;
    return repeats == 0b1110 ? run_block<Op, 0b1110, 0, 1, 2, 3> : nullptr;
}

Loop bool_loop(std::string_view operation, unsigned repeats) {
    if (operation == "truth") return unary<Logical<Copy>>(repeats);
    if (operation == "not") return unary<Logical<Not>>(repeats);
    if (operation == "and") return binary<Logical<And>>(repeats);
    if (operation == "or") return binary<Logical<Or>>(repeats);
    if (operation == "xor") return binary<Logical<Xor>>(repeats);
    return nullptr;
}

template <class T>
Loop integer_loop(std::string_view operation, bool is_signed, unsigned repeats) {
    if (operation == "not") return unary<Not<T>>(repeats);
    if (operation == "and") return binary<And<T>>(repeats);
    if (operation == "or") return binary<Or<T>>(repeats);
    if (operation == "xor") return binary<Xor<T>>(repeats);
    if (operation == "left") return binary<LeftShift<T>>(repeats);
    if (operation == "right" && is_signed) return binary<ArithmeticRightShift<T>>(repeats);
    if (operation == "right" || operation == "logical_right") return binary<LogicalRightShift<T>>(repeats);
    if (operation == "mul" && is_signed) return clamped<Mul<std::make_signed_t<T>>>(repeats);
    if (operation == "mul" && sizeof(T) == 1) return clamped<Mul<uint8_t>>(repeats);
    return nullptr;
}

template <class MulOp, class AffineOp>
Loop float_loop(std::string_view operation, unsigned repeats) {
    if (operation == "mul") return clamped<MulOp>(repeats);
    return operation == "affine" ? affine<AffineOp>(repeats) : nullptr;
}

Loop find_loop(std::string_view operation, Type type, unsigned repeats) {
    if (operation == "copy") return unary<Copy<uint8_t>>(repeats);
    if (type.kind == Kind::BOOL) return bool_loop(operation, repeats);
    if (type.kind == Kind::BFLOAT) return float_loop<HalfMul<BFloat16>, HalfAffine<BFloat16>>(operation, repeats);
    if (type.kind == Kind::FLOAT) {
        if (type.size == 2) return float_loop<HalfMul<Float16>, HalfAffine<Float16>>(operation, repeats);
        if (type.size == 4) return float_loop<Mul<float>, Affine<float>>(operation, repeats);
        return float_loop<Mul<double>, Affine<double>>(operation, repeats);
    }
    const bool is_signed = type.kind == Kind::SIGNED;
    if (type.size == 1) return integer_loop<uint8_t>(operation, is_signed, repeats);
    if (type.size == 2) return integer_loop<uint16_t>(operation, is_signed, repeats);
    if (type.size == 4) return integer_loop<uint32_t>(operation, is_signed, repeats);
    return integer_loop<uint64_t>(operation, is_signed, repeats);
}

}  // namespace
