#pragma once

// What GPUs can do at most, without sparsity.
//
// The figures are the vendors' published ones; docs/op-views.md says where each can be looked up
// and which have been checked. The comment on a row is a product's 16-bit TFLOP/s that it
// reproduces as cores x FLOPs x GHz.

#include <array>
#include <string_view>

namespace xplainer::vocabulary {

constexpr std::array<std::string_view, 9> kPrecisions = {"f64", "f32",  "tf32", "f16", "bf16",
                                                         "fp8", "int8", "fp4",  "int4"};

// For one SM or compute unit and one clock cycle.
struct CoreThroughput {
  // In the order of kPrecisions, on matrix units where there are some; 0 if unsupported.
  std::array<int, kPrecisions.size()> flops;
  int shared_memory_bytes;
};

struct NvidiaChip {
  int first_capability;  // 10 x major + minor.
  int last_capability;
  CoreThroughput core;
};

struct AmdChip {
  std::string_view name;
  CoreThroughput core;
  // ROCm derives the bandwidth from two transfers a clock, which is half of what HBM3 does. A
  // stated bandwidth below this is doubled.
  int least_gb_per_s;
};

// For captures that name the product but not its clock and bandwidth, as PyTorch's do.
struct GpuProduct {
  std::string_view name_end;
  double ghz;
  int gb_per_s;
  std::string_view amd_architecture;
};

// clang-format off
constexpr NvidiaChip kNvidiaChips[] = {
    //          f64  f32  tf32   f16  bf16    fp8   int8    fp4  int4
    { 20,  29, {{  0,  64,    0,    0,    0,     0,     0,     0,    0},  64}},  // Fermi
    { 30,  39, {{  0, 384,    0,    0,    0,     0,     0,     0,    0}, 256}},  // Kepler
    { 50,  59, {{  8, 256,    0,    0,    0,     0,     0,     0,    0}, 256}},  // Maxwell
    { 60,  60, {{ 64, 128,    0,  256,    0,     0,     0,     0,    0}, 256}},  // P100 21.2
    { 61,  69, {{  8, 256,    0,    0,    0,     0,  1024,     0,    0}, 256}},  // Pascal
    { 70,  74, {{ 64, 128,    0, 1024,    0,     0,   512,     0,    0}, 256}},  // V100 125
    { 75,  79, {{  4, 128,    0, 1024,    0,     0,  2048,     0, 4096}, 256}},  // T4 65
    { 80,  85, {{128, 128, 1024, 2048, 2048,     0,  4096,     0, 8192}, 256}},  // A100 312
    { 86,  88, {{  4, 256,  512, 1024, 1024,     0,  2048,     0, 4096}, 256}},  // A40 149.7
    { 89,  89, {{  4, 256,  512, 1024, 1024,  2048,  2048,     0, 4096}, 256}},  // L4 121
    { 90,  99, {{256, 256, 2048, 4096, 4096,  8192,  8192,     0,    0}, 256}},  // H100 989
    {100, 102, {{128, 256, 4096, 8192, 8192, 16384, 16384, 32768,    0}, 256}},  // B200 2250
    {103, 109, {{  4, 256, 4096, 8192, 8192, 16384,     0, 49152,    0}, 256}},  // GB300 2500
    {110, 119, {{  4, 256, 4096, 8192, 8192, 16384, 16384, 32768,    0}, 256}},  // Thor 258
    {120, 129, {{  4, 256,  512, 1024, 1024,  2048,  2048,  4096,    0}, 256}},  // RTX PRO 6000 504
};

constexpr AmdChip kAmdChips[] = {
    //          f64  f32  tf32   f16  bf16   fp8  int8    fp4  int4
    {"gfx908", {{ 64, 256,    0, 1024,  512,    0, 1024,     0, 1024}, 128},    0},  // MI100 184.6
    {"gfx90a", {{256, 256,    0, 1024, 1024,    0, 1024,     0, 1024}, 128},    0},  // MI210 181
    {"gfx942", {{256, 256, 1024, 2048, 2048, 4096, 4096,     0,    0}, 128}, 4000},  // MI300X 1307
    {"gfx950", {{128, 256,    0, 4096, 4096, 8192, 8192, 16384,    0}, 256}, 6000},  // MI355X 2517
};

constexpr GpuProduct kGpuProducts[] = {
    {"V100-SXM2-16GB", 1.53,   900},
    {"V100-SXM2-32GB", 1.53,   900},
    {"V100-PCIE-16GB", 1.38,   900},
    {"V100-PCIE-32GB", 1.38,   900},
    {" T4",            1.59,   320},
    {"A100-SXM4-40GB", 1.41,  1555},
    {"A100-PCIE-40GB", 1.41,  1555},
    {"A100-SXM4-80GB", 1.41,  2039},
    {"A100 80GB PCIe", 1.41,  1935},
    {" A40",           1.74,   696},
    {" L4",            2.04,   300},
    {" L40S",          2.52,   864},
    {"H100 PCIe",      1.62,  2000},
    {"H100 80GB HBM3", 1.83,  3350},
    {" H200",          1.83,  4800},
    {" B200",          1.856, 8000},
    {"MI100",          1.502, 1229, "gfx908"},
    {"MI210",          1.7,   1638, "gfx90a"},
    {"MI250",          1.7,   1638, "gfx90a"},  // Each of its two dies is a device.
    {"MI250X",         1.7,   1638, "gfx90a"},
    {"MI300A",         2.1,   5325, "gfx942"},
    {"MI300X",         2.1,   5325, "gfx942"},
    {"MI325X",         2.1,   6000, "gfx942"},
    {"MI350X",         2.2,   8000, "gfx950"},
    {"MI355X",         2.4,   8000, "gfx950"},
};
// clang-format on

}  // namespace xplainer::vocabulary
