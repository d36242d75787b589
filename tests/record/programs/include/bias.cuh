__device__ inline float biased(float value, float bias) { return value + WEIGHT * bias; }
