#!/usr/bin/env bash
# Writes docs/conformance.md. It takes about two CPU hours, in the environment of `tox -e frameworks`.
check() { kernel-oracle check "$@" --seed "$seed" --json "report-$((++count)).json" --save "$(mktemp -d)"; }
operations() { python -c "import oracle; print(*('-k' + name for name in oracle.ops.__all__))"; }
in_jax=(-k{softmax,log_softmax,sum,cumsum,argmax,topk,gelu,silu,swiglu,matmul,linear,conv2d,attention,embedding,index_add})

for seed in 1 2 3; do
    check torch onnxruntime $(operations)
    check torch-compile $(operations) --no-sweeps --cases 4 --timeout 200 --declare "grad=$([ $seed = 1 ] && echo true || echo false)"
    check jax "${in_jax[@]}" --no-sweeps --cases 15 --declare grad=false
    check jax-jit "${in_jax[@]}" --no-sweeps --cases 40
done
seed=1
check paddle litert-reference litert litert-xnnpack torch onnxruntime numpy
check jax jax-jit --no-sweeps --cases 40
python docs/conformance/generate.py $(ls -v report-*.json)
