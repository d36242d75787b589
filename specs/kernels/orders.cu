enum Zone { kPickup, kLocal, kAbroad };

// The price with tax, plus the shipping for the order's zone.
__global__ void order_total(const int* zone, const double* price, double* total, double tax, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double shipping = zone[i] == kAbroad ? 15 : zone[i] == kLocal ? 5 : 0;
  total[i] = price[i] * (1 + tax) + shipping;
}
