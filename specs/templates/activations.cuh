#pragma once

__device__ inline float softplus(float x, float beta) {
  // Above this the result equals x in f32, and expf would soon overflow.
  return beta * x > 20.0f ? x : log1pf(expf(beta * x)) / beta;
}
