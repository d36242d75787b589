// One compare-and-swap pass of the network: `size` is the run being merged, `distance` that between partners.
__global__ void bitonic_pass(int* keys, unsigned size, unsigned distance) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, partner = i ^ distance;
  if (partner < i) return;
  int mine = keys[i], theirs = keys[partner];
  bool ascending = (i & size) == 0;
  keys[i] = ascending ? min(mine, theirs) : max(mine, theirs);
  keys[partner] = ascending ? max(mine, theirs) : min(mine, theirs);
}
