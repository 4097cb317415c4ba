/* Runs exported cases on the kernels that it is linked with. It uses no heap, no stdio and no float arithmetic. */
#ifndef KO_RUNNER_H
#define KO_RUNNER_H

#include "kernel_oracle.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    KOV_PASSED = 0,
    KOV_FAILED = 1,
    KOV_NOT_COMPARED = 2 /* no kernel is linked, or one that is gave no result to compare */
};

/* Run every case. `print` gets the report in pieces, such as for a UART, and may be null. */
int kov_run(void (*print)(const char *text));

/* The rest is between ko_runner.c and ko_vectors.c. */

/* With weak references, a kernel that the port lacks is null. Without them, export only the kernels that it has. */
#ifndef KOV_WEAK
#if defined(__GNUC__) && defined(__ELF__)
#define KOV_WEAK 1
#else
#define KOV_WEAK 0
#endif
#endif

enum { KOV_CANARY = 32 }; /* bytes on each side of a tensor */
enum { KOV_TENSOR, KOV_INTS, KOV_INTEGER, KOV_REAL, KOV_TEXT };

typedef struct kov_value {
    const uint8_t *bytes; /* a tensor or a double, little-endian on any machine; or text */
    const int64_t *ints;  /* a shape, a list, or one integer */
    uint32_t count;       /* the rank, or the length of the list */
    uint8_t kind, dtype;
    uint8_t skew; /* bytes by which a tensor is moved off alignment */
} kov_value;

typedef struct kov_case {
    kov_value out;
    const uint8_t *fused;   /* if not null, a second right value for each element */
    const uint8_t *any_nan; /* if not null, a bit for each element, set where any NaN is right */
    int32_t status;
} kov_case;

typedef union kov_argument {
    ko_tensor tensor;
    ko_ints ints;
    int64_t integer;
    double real;
    const char *text;
} kov_argument;

typedef struct kov_kernel {
    const char *name;
    void (*linked)(void);
    int32_t (*call)(const kov_argument *arguments, const ko_tensor *out);
    const kov_value *inputs; /* `arity` of them for each case */
    const kov_case *cases;
    uint32_t arity, count;
} kov_kernel;

typedef union kov_word {
    uint64_t integer;
    double real;
} kov_word;

extern const kov_kernel kov_kernels[];
extern const uint32_t kov_kernel_count;
extern kov_argument kov_arguments[];
extern kov_word kov_memory[];

#ifdef __cplusplus
}
#endif
#endif
