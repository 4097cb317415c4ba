/* Each case runs twice, with other poison in the output and other canaries around every tensor. */
#include "ko_runner.h"

#include <stddef.h>
#include <string.h>

enum { SHOWN = 3 }; /* failures printed for each kernel */

typedef enum { MATCHED, REFUSED, UNSUPPORTED, FAILED } verdict;

typedef struct fault {
    const char *what;
    int has_element;
    uint32_t element;
    uint64_t expected, got;
} fault;

typedef void printer(const char *text);

static size_t item_size(int32_t dtype)
{
    switch (dtype) {
    case KO_BOOL: case KO_UINT8: case KO_INT8: return 1;
    case KO_UINT16: case KO_INT16: case KO_FLOAT16: return 2;
    case KO_UINT32: case KO_INT32: case KO_FLOAT32: return 4;
    default: return 8;
    }
}

/* Element i of a table. */
static uint64_t stored(const uint8_t *bytes, size_t i, size_t item)
{
    uint64_t bits = 0;
    for (size_t byte = item; byte--;)
        bits = bits << 8 | bytes[i * item + byte];
    return bits;
}

/* Where this machine keeps the given byte of an element, counted from the least significant. */
static uint8_t *byte_of(const ko_tensor *t, size_t i, size_t byte)
{
    const uint16_t one = 1;
    size_t item = item_size(t->dtype);
    return (uint8_t *)t->data + i * item + (*(const uint8_t *)&one ? byte : item - 1 - byte);
}

static uint64_t element(const ko_tensor *t, size_t i)
{
    uint64_t bits = 0;
    for (size_t byte = item_size(t->dtype); byte--;)
        bits = bits << 8 | *byte_of(t, i, byte);
    return bits;
}

static int is_nan(uint64_t bits, int32_t dtype)
{
    switch (dtype) {
    case KO_FLOAT16: return (bits & 0x7fff) > 0x7c00;
    case KO_FLOAT32: return (bits & 0x7fffffff) > 0x7f800000;
    default: return (bits & 0x7fffffffffffffff) > 0x7ff0000000000000;
    }
}

/* It differs from one tensor to the next, so that copying past two ends at once shows. */
static uint8_t canary(uint8_t poison, uint32_t slot)
{
    return (uint8_t)(poison ^ (0x33 + 17 * slot));
}

/* Lay a tensor and its canaries at *next, and move that on. Without data, the tensor is all poison. */
static void place(ko_tensor *t, const kov_value *value, const uint8_t *data, uint8_t poison, uint32_t slot,
                  uint8_t **next)
{
    size_t item = item_size(value->dtype);
    uint64_t size = 1;
    for (uint32_t axis = 0; axis < value->count; axis++)
        size *= (uint64_t)value->ints[axis];
    size_t bytes = (size_t)size * item, room = (2 * KOV_CANARY + value->skew + bytes + 7) / 8 * 8;

    t->data = *next + KOV_CANARY + value->skew;
    t->shape = value->ints;
    t->size = (int64_t)size;
    t->rank = (int32_t)value->count;
    t->dtype = value->dtype;
    memset(*next, canary(poison, slot), room);
    for (size_t i = 0; i < bytes; i++)
        *byte_of(t, i / item, i % item) = data ? data[i] : poison;
    *next += room;
}

static int canaries_hold(const ko_tensor *t, uint8_t expected)
{
    const uint8_t *before = (const uint8_t *)t->data - KOV_CANARY;
    const uint8_t *after = (const uint8_t *)t->data + (size_t)t->size * item_size(t->dtype);
    for (size_t i = 0; i < KOV_CANARY; i++)
        if (before[i] != expected || after[i] != expected)
            return 0;
    return 1;
}

static void bind(kov_argument *argument, const kov_value *value, uint8_t poison, uint32_t slot, uint8_t **next)
{
    kov_word word;
    switch (value->kind) {
    case KOV_TENSOR: place(&argument->tensor, value, value->bytes, poison, slot, next); break;
    case KOV_INTS: argument->ints.data = value->ints, argument->ints.count = value->count; break;
    case KOV_INTEGER: argument->integer = *value->ints; break;
    case KOV_REAL: word.integer = stored(value->bytes, 0, 8), argument->real = word.real; break;
    default: argument->text = (const char *)value->bytes;
    }
}

static verdict fail(fault *found, const char *what)
{
    found->what = what;
    found->has_element = 0;
    return FAILED;
}

static verdict compare(const kov_case *c, const ko_tensor *out, uint8_t poison, fault *found)
{
    size_t item = item_size(out->dtype);
    for (size_t i = 0; i < (size_t)out->size; i++) {
        uint64_t expected = stored(c->out.bytes, i, item), got = element(out, i);
        if (got == expected || (c->fused && got == stored(c->fused, i, item)))
            continue;
        if (c->any_nan && (c->any_nan[i / 8] >> i % 8 & 1) && is_nan(got, out->dtype))
            continue;
        fail(found, got == UINT64_MAX / 255 * poison >> (64 - 8 * item) ? "wrong or unwritten value" : "wrong value");
        found->has_element = 1, found->element = (uint32_t)i, found->expected = expected, found->got = got;
        return FAILED;
    }
    return MATCHED;
}

static verdict attempt(const kov_kernel *kernel, uint32_t index, uint8_t poison, fault *found)
{
    const kov_value *inputs = kernel->inputs + index * kernel->arity;
    const kov_case *c = kernel->cases + index;
    uint8_t *next = (uint8_t *)kov_memory;
    ko_tensor out;
    for (uint32_t slot = 0; slot < kernel->arity; slot++)
        bind(kov_arguments + slot, inputs + slot, poison, slot, &next);
    place(&out, &c->out, NULL, poison, kernel->arity, &next);

    int32_t status = kernel->call(kov_arguments, &out);

    if (!canaries_hold(&out, canary(poison, kernel->arity)))
        return fail(found, "a write outside the output");
    for (uint32_t slot = 0; slot < kernel->arity; slot++) {
        const ko_tensor *input = &kov_arguments[slot].tensor;
        if (inputs[slot].kind != KOV_TENSOR)
            continue;
        if (!canaries_hold(input, canary(poison, slot)))
            return fail(found, "a write outside an input");
        for (size_t i = 0; i < (size_t)input->size; i++)
            if (element(input, i) != stored(inputs[slot].bytes, i, item_size(input->dtype)))
                return fail(found, "input changed");
    }
    switch (status) {
    case KO_OK: return c->status == KO_OK ? compare(c, &out, poison, found) : fail(found, "bad input accepted");
    case KO_INVALID: return c->status == KO_INVALID ? REFUSED : fail(found, "good input refused");
    case KO_UNSUPPORTED: return UNSUPPORTED;
    default: return fail(found, "bad status");
    }
}

static void print_number(printer *print, const char *before, uint32_t number)
{
    char text[11], *start = text + sizeof text;
    *--start = '\0';
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    print(before), print(start);
}

static void print_bits(printer *print, const char *before, uint64_t bits, size_t item)
{
    char text[17];
    text[2 * item] = '\0';
    for (size_t digit = 2 * item; digit--; bits >>= 4)
        text[digit] = "0123456789abcdef"[bits & 15];
    print(before), print(text);
}

static void print_fault(printer *print, const kov_kernel *kernel, uint32_t index, const fault *found)
{
    size_t item = item_size(kernel->cases[index].out.dtype);
    print("  "), print(kernel->name), print_number(print, ".jsonl:", index + 1), print(": "), print(found->what);
    if (found->has_element) {
        print_number(print, " at flat index ", found->element);
        print_bits(print, ": expected 0x", found->expected, item);
        print_bits(print, ", got 0x", found->got, item);
    }
    print("\n");
}

static int run_kernel(const kov_kernel *kernel, printer *print)
{
    uint32_t counts[FAILED + 1] = {0};
    for (uint32_t index = 0; index < kernel->count; index++) {
        fault found = {0};
        verdict result = attempt(kernel, index, 0xa5, &found);
        if (result == MATCHED)
            result = attempt(kernel, index, 0x5a, &found);
        if (counts[result]++ < SHOWN && result == FAILED)
            print_fault(print, kernel, index, &found);
    }
    int status = counts[FAILED] ? KOV_FAILED : counts[MATCHED] ? KOV_PASSED : KOV_NOT_COMPARED;
    print(status == KOV_FAILED ? "FAIL " : status == KOV_PASSED ? "ok   " : "NONE "), print(kernel->name);
    print_number(print, ": ", counts[MATCHED] + counts[REFUSED]);
    print_number(print, " passed, ", counts[FAILED]);
    print_number(print, " failed, ", counts[UNSUPPORTED]);
    print(" unsupported\n");
    return status;
}

static void discard(const char *text)
{
    (void)text;
}

int kov_run(printer *print)
{
    uint32_t counts[KOV_NOT_COMPARED + 1] = {0};
    if (!print)
        print = discard;
    for (uint32_t i = 0; i < kov_kernel_count; i++) {
        if (kov_kernels[i].linked)
            counts[run_kernel(kov_kernels + i, print)]++;
        else
            print("-    "), print(kov_kernels[i].name), print(": not linked\n");
    }
    if (counts[KOV_FAILED]) {
        print("FAILED\n");
        return KOV_FAILED;
    }
    if (counts[KOV_NOT_COMPARED] || !counts[KOV_PASSED]) {
        print(counts[KOV_NOT_COMPARED] ? "NOT PASSED: a kernel gave no result\n" : "NOT PASSED: no kernel is linked\n");
        return KOV_NOT_COMPARED;
    }
    print("PASSED\n");
    return KOV_PASSED;
}
