// The one test kernel, for NVRTC, hipRTC and nvcc. kernel.ptx does the same by hand.
extern "C" __global__ void gpuenv_kernel(const float* x, float* y, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = 2.0f * x[i] + static_cast<float>(i);
}
