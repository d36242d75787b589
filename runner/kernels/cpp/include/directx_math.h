// The plain vectors of DirectXMath, in which kernels write vertices for Direct3D.
#pragma once

namespace DirectX {
struct XMFLOAT2 { float x, y; };
struct XMFLOAT3 { float x, y, z; };
struct XMFLOAT4 { float x, y, z, w; };
}  // namespace DirectX
