// The part of CUDA's header that our kernels use. The real one takes g++ seconds to read.
#pragma once

struct __half { _Float16 value; };

inline float __half2float(__half x) { return x.value; }
inline __half __float2half_rn(float x) { return {_Float16(x)}; }
inline __half __double2half(double x) { return {_Float16(x)}; }
