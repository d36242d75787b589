struct Particle {
  unsigned char alive;
  double mass;
  float3 position, velocity;
};

struct Step {
  float3 force;
  float seconds;
};

__global__ void advance(Particle* particles, size_t n, Step step) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n || !particles[i].alive) return;
  Particle& p = particles[i];
  float push = step.seconds / p.mass;
  p.velocity = {p.velocity.x + push * step.force.x, p.velocity.y + push * step.force.y,
                p.velocity.z + push * step.force.z};
  p.position = {p.position.x + step.seconds * p.velocity.x, p.position.y + step.seconds * p.velocity.y,
                p.position.z + step.seconds * p.velocity.z};
}
