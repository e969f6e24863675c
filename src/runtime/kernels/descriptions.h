#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <variant>
#include <vector>

// A kernel is described by a plain struct, in which all that depends on shapes is worked out. Only
// the addresses of its operands are given when it runs. Each comment below lists them in order, the
// outputs first. Strides count elements, a pitch is the stride between rows, and no size is 0.

namespace willrun::runtime {

inline constexpr size_t kMostOperands = 8;
inline constexpr size_t kMostAxes = 8;
inline constexpr int64_t kMostLanes = 16;

using Offsets = std::array<int64_t, kMostOperands>;

struct Axis {
  int64_t size = 1;
  Offsets strides{};  // for each operand
};
/// Nested loops, the outermost first.
using LoopNest = std::vector<Axis>;

/// Comparisons give 0 or 1, and Where takes them.
enum class Function : uint8_t {
  Identity,
  Negate,
  Abs,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tanh,
  Erf,
  Relu,
  Sigmoid,
  Silu,
  Gelu,
  GeluTanh,
  Hardswish,
  Add,
  Subtract,
  Multiply,
  Divide,
  Max,
  Min,
  Less,
  LessOrEqual,
  Equal,
  NotEqual,
  MultiplyAdd,
  Where,
};

/// A chain of elementwise functions, run on one block at a time so that what passes between them
/// stays in the cache. Registers are the operands, then the constants, then the temporaries.
struct Elementwise {
  static constexpr int64_t kBlock = 512;
  static constexpr size_t kMostRegisters = 32;
  enum class Access : uint8_t {
    Direct,
    Strided,  // this and the rest are converted through a block of scratch
    Bool,
    Int64,
    Int32,
  };
  struct Instruction {
    Function function = Function::Identity;
    uint8_t result = 0;
    std::array<uint8_t, 3> inputs{};
  };
  LoopNest outer;
  Axis rows;
  Axis columns;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  int64_t pitch = kMostLanes;  // between the rows of a block in scratch
  size_t written = 1;
  std::vector<Access> operands;
  std::vector<float> constants;  // each is repeated kMostLanes times
  size_t temporaries = 0;
  std::vector<Instruction> instructions;
};

/// Operands: destination, source. They may have any dtype.
struct StridedCopy {
  LoopNest nest;         // strides in bytes
  size_t run_bytes = 0;  // copied at once in each iteration
};

/// Copies whole rows of any dtype. Operands: out, table, indices.
struct Gather {
  int64_t count = 0;
  int64_t index_stride = 1;
  bool has_long_indices = true;
  int64_t table_rows = 0;
  int64_t table_pitch = 0;  // in bytes
  size_t row_bytes = 0;
};

struct Strides {
  int64_t row = 0;
  int64_t column = 0;
};

/// A matrix multiplication: out = activation(left * right + bias). Operands: out, left, right,
/// perhaps a bias, and perhaps the flags of NeededKeys. `rows`, `columns` and `depth` are M, N and
/// K. The rows of out are contiguous.
struct Gemm {
  enum class Strategy : uint8_t {
    Dot,         // dot products, where both operands are contiguous along the depth
    Axpy,        // each row of out is a weighted sum of the rows of the right
    Panels,      // the right is packed into panels, and the left is read in place
    Prepacked,   // the same, with panels that Pack made beforehand
    Transposed,  // Panels on the transposed product, so that the right is read in place
  };
  Strategy strategy = Strategy::Panels;
  LoopNest batch;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t out_pitch = 0;
  Strides left;
  Strides right;
  bool has_bias = false;
  Strides bias;                              // its column stride is 0 or 1
  Function activation = Function::Identity;  // only with a contiguous out
  int64_t block_rows = 0;                    // of out, which is computed one block at a time
  int64_t block_columns = 0;
  // The rows that are not flagged get zeros. Only Panels and Prepacked can do this.
  bool skips_rows = false;
};

/// Packs a whole matrix into panels. Operands: panels, matrix.
struct Pack {
  int64_t depth = 0;
  int64_t columns = 0;
  Strides matrix;
};

/// Operands: out, in, and for a norm its weight and bias if it has them. Rows are contiguous.
struct Normalise {
  enum class Kind : uint8_t { Softmax, LogSoftmax, Layer, Rms };
  Kind kind = Kind::Softmax;
  LoopNest rows;
  int64_t length = 0;
  float epsilon = 0;
  bool has_weight = false;
  bool has_bias = false;
};

/// Operands: out, in. Either `reduced` or the input's `columns` has a stride of 1.
struct Reduce {
  enum class Kind : uint8_t { Sum, Mean, Norm, Max, Min };
  Kind kind = Kind::Sum;
  LoopNest outer;
  Axis columns;
  Axis reduced;
};

/// Attention's mask, with a contiguous row for each query.
struct Mask {
  enum class Kind : uint8_t { None, Causal, Additive, Boolean };
  Kind kind = Kind::None;
  int64_t pitch = 0;
  int64_t extent = 0;  // the elements from its first to its last, or 0 if it is no operand
};

/// Operands: out, query, key, value and perhaps a mask.
struct Attention {
  LoopNest heads;
  Gemm scores;  // query * transpose(key)
  Gemm output;  // softmax(scores) * value
  int64_t block_queries = 0;
  float scale = 1;
  Mask mask;
};

/// Flags the rows of a linear layer that can affect the attention whose keys or values it makes.
/// Operands: a byte for each row, the attention's mask, and the layer's input.
struct NeededKeys {
  LoopNest heads;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t first_row = 0;
  int64_t row_step = 0;  // from one key to the next
  Mask mask;
  int64_t rows = 0;  // of the input, which are contiguous
  int64_t depth = 0;
  int64_t pitch = 0;
};

/// A convolution's or pooling's window, along one axis of the image.
struct Window {
  int64_t in = 1;
  int64_t out = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

/// What a convolution does to its sums before it stores them, in this order.
struct Epilogue {
  bool has_scale = false;  // and a shift, for each channel
  bool has_residual = false;
  float least = -std::numeric_limits<float>::infinity();
  float most = std::numeric_limits<float>::infinity();
  Function activation = Function::Identity;  // only without those bounds
};

/// Operands: out, in, weight, and those that it has of a bias, a scale, a shift and a residual. All
/// are contiguous, and the residual may be out itself. simd/convolution.h explains the band.
struct Convolution {
  enum class Method : uint8_t {
    Patches,
    Pointwise,  // the image is already the matrix of patches, so there is no band
    Winograd,   // its windows are those of the tiles: 4 by 4, with a stride of 2
    Depthwise,  // one input channel in each group, and one band and one block for the image
  };
  static constexpr int64_t kStrip = 12;          // output channels that are computed together
  static constexpr int64_t kWinogradDepth = 64;  // input channels whose weights are transformed
  Method method = Method::Patches;
  int64_t images = 1;
  int64_t groups = 1;
  int64_t in_channels = 1;  // per group, as is the next
  int64_t out_channels = 1;
  Window height;
  Window width;
  bool has_bias = false;
  Epilogue epilogue;
  int64_t block_places = 0;    // a block of the result has this many window positions
  int64_t whole_blocks = 0;    // threads share those after these, so that they finish together,
  int64_t block_channels = 0;  // and take this many of their channels at a time
  int64_t band_height = 0;     // the rows of the padded image that a block reads
  int64_t phase_width = 0;
  std::vector<int64_t> taps;  // each weight's offset in one channel of the band
};

/// One direction of one layer. Operands: out, the last hidden state, the last cell state, the input
/// times its weights, the first hidden state, the first cell state, the hidden state's weights and
/// perhaps their bias. All but out and the weights are contiguous.
struct Lstm {
  Gemm gates;  // of one step: hidden state * weights + the input's share
  int64_t steps = 0;
  int64_t out_step = 0;
  int64_t out_pitch = 0;
  bool is_reversed = false;
  bool has_bias = false;
};

/// Operands: out, in, both contiguous.
struct Pool {
  bool is_mean = false;  // padding counts as zeros
  int64_t planes = 1;
  Window height;
  Window width;
};

using Kernel = std::variant<Elementwise, StridedCopy, Gather, Gemm, Pack, Normalise, Reduce,
                            Attention, NeededKeys, Convolution, Pool, Lstm>;

}  // namespace willrun::runtime
