/* A C target for kernel-oracle. Define any of the functions in kernel_oracle.h; the ones that you define are checked.
 *
 * Tensors are dense and in C order, and may be empty or have rank 0. `out` arrives with its shape, dtype and memory:
 * write every element of it, and nothing else. A read or write outside any buffer is reported.
 *
 * Return KO_OK, KO_INVALID for arguments that have no answer, or KO_UNSUPPORTED for a case that your port does not
 * cover. In C++, include the same header, which gives the functions C linkage. */
#include "kernel_oracle.h"

int32_t ko_bitwise_not(const ko_tensor *x, const ko_tensor *out)
{
    if (x->dtype != KO_INT32)
        return KO_UNSUPPORTED;

    const int32_t *values = (const int32_t *)x->data;
    int32_t *results = (int32_t *)out->data;
    for (int64_t i = 0; i < x->size; i++)
        results[i] = ~values[i];
    return KO_OK;
}
