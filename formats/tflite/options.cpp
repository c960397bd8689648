#include "formats/tflite/options.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <array>

#include "formats/base/error.h"
#include "formats/base/text.h"

namespace mlpk::tflite {
namespace {

struct Type {
  int member;
  std::string_view name;
  std::string_view fields;  // in order
};

constexpr auto kTypes = std::to_array<Type>({
    {1, "Conv2D",
     "padding stride_w stride_h fused_activation_function dilation_w_factor dilation_h_factor "
     "quantized_bias_type"},
    {2, "DepthwiseConv2D",
     "padding stride_w stride_h depth_multiplier fused_activation_function dilation_w_factor "
     "dilation_h_factor"},
    {5, "Pool2D", "padding stride_w stride_h filter_width filter_height fused_activation_function"},
    {6, "SVDF", "rank fused_activation_function asymmetric_quantize_inputs"},
    {8, "FullyConnected",
     "fused_activation_function weights_format keep_num_dims asymmetric_quantize_inputs quantized_bias_type"},
    {9, "Softmax", "beta"},
    {10, "Concatenation", "axis fused_activation_function"},
    {11, "Add", "fused_activation_function pot_scale_int16"},
    {12, "L2Norm", "fused_activation_function"},
    {13, "LocalResponseNormalization", "radius bias alpha beta"},
    {15, "ResizeBilinear", "new_height new_width align_corners half_pixel_centers"},
    {17, "Reshape", "new_shape"},
    {19, "SpaceToDepth", "block_size"},
    {21, "Mul", "fused_activation_function"},
    {23, "Gather", "axis batch_dims"},
    {27, "Reducer", "keep_dims"},
    {28, "Sub", "fused_activation_function pot_scale_int16"},
    {29, "Div", "fused_activation_function"},
    {30, "Squeeze", "squeeze_dims"},
    {32, "StridedSlice", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset"},
    {35, "Split", "num_splits"},
    {37, "Cast", "in_data_type out_data_type"},
    {40, "ArgMax", "output_type"},
    {49, "TransposeConv", "padding stride_w stride_h fused_activation_function quantized_bias_type"},
    {55, "Shape", "out_type"},
    {57, "ArgMin", "output_type"},
    {59, "Pack", "values_count axis"},
    {61, "OneHot", "axis"},
    {64, "Unpack", "num axis"},
    {71, "UnidirectionalSequenceLSTM",
     "fused_activation_function cell_clip proj_clip time_major asymmetric_quantize_inputs "
     "diagonal_recurrent_tensors"},
    {74, "ResizeNearestNeighbor", "align_corners half_pixel_centers"},
    {75, "LeakyRelu", "alpha"},
    {77, "MirrorPad", "mode"},
    {79, "SplitV", "num_splits"},
    {92, "If", "then_subgraph_index else_subgraph_index"},
    {93, "While", "cond_subgraph_index body_subgraph_index"},
    {94, "DepthToSpace", "block_size"},
    {101, "BatchMatMul", "adj_x adj_y asymmetric_quantize_inputs"},
    {102, "Cumsum", "exclusive reverse"},
    {103, "CallOnce", "init_subgraph_index"},
    {106, "Conv3D",
     "padding stride_d stride_w stride_h fused_activation_function dilation_d_factor dilation_w_factor "
     "dilation_h_factor"},
    {111, "VarHandle", "container shared_name"},
    {116, "Gelu", "approximate"},
    {277, "StableHloComposite",
     "name decomposition_subgraph_index composite_attributes composite_attributes_format version"},
});

Type type_of(int member) {
  const auto* type = std::ranges::find(kTypes, member, &Type::member);
  return type != kTypes.end() ? *type : Type{};
}

}  // namespace

std::string_view Options::type() const { return type_of(member_).name; }

std::optional<int> Options::unknown_field() const {
  const int last = table_.field_limit() - 1;
  return last >= std::ssize(split(type_of(member_).fields, " ")) ? std::optional(last) : std::nullopt;
}

int Options::field(std::string_view name) const {
  if (is_empty()) return 0;
  const std::vector<std::string_view> fields = split(type_of(member_).fields, " ");
  const auto found = std::ranges::find(fields, name);
  if (found == fields.end()) fail("it has the options of another operator, which lack {}", name);
  return static_cast<int>(found - fields.begin());
}

std::map<std::string, double> read_option_map(const Bytes& bytes, std::vector<std::string>* others) {
  // The verifier checks alignment relative to the start, so the start must be aligned itself. It does not
  // check that a key ends, so a zero follows.
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  const size_t size = std::min<size_t>(bytes.size(), size_t{1} << 20);
  std::vector<uint8_t> copy(first, first + size);
  copy.push_back(0);
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(copy.data(), size, &visited) ||
      !flexbuffers::GetRoot(copy.data(), size).IsMap()) {
    fail("its options are not a FlexBuffers map");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(copy.data(), size).AsMap();
  size_t key_bytes = 0;
  std::map<std::string, double> options;
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    const std::string key = map.Keys()[i].AsKey();
    if ((key_bytes += key.size()) > size) fail("the names of its options overlap");
    if (value.IsNumeric() || value.IsBool()) {
      options[key] = value.AsDouble();
    } else if (others != nullptr) {
      others->push_back(key);
    }
  }
  return options;
}

}  // namespace mlpk::tflite
