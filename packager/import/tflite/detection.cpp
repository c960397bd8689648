// Non-maximum suppression, and the custom operator that ends SSD detectors, which first decodes boxes from
// anchors.
#include <limits>

#include "packager/import/tflite/context.h"
#include "packager/import/tflite/settings.h"
#include "packager/ops/movement.h"
#include "packager/ops/selection.h"

namespace mlpk::import::lite {
namespace {

// [boxes, 4] as low y, low x, high y, high x. Encodings and anchors are a centre and then a size.
Value decoded_boxes(const Context& c, const Settings& settings) {
  Builder& b = c.builder();
  const Value encodings = b.squeeze(c.real(0), 0);
  const Value anchors = c.real(2);
  const auto scaled = [&](int first, const char* down, const char* across) {
    const std::vector<double> scales = {settings.number(down), settings.number(across)};
    const Value pair = b.slice(encodings, 1, first, 2);
    return b.div(pair, b.constant(Tensor::from_doubles(DType::F32, {2}, scales)));
  };
  const Value sizes = b.slice(anchors, 1, 2, 2);
  const Value offsets = b.mul(scaled(0, "y_scale", "x_scale"), sizes);
  const Value centres = b.add(offsets, b.slice(anchors, 1, 0, 2));
  const Value halves = b.mul(b.mul(b.unary(Fn::Exp, scaled(2, "h_scale", "w_scale")), 0.5), sizes);
  return b.concat({b.sub(centres, halves), b.add(centres, halves)}, 1);
}

// (encodings [1, boxes, 4], scores [1, boxes, classes], anchors [boxes, 4]) -> (boxes, classes, scores,
// count) The fast form suppresses once, by each box's best class. The regular one suppresses class by class.
void detection_postprocess(Context& c) {
  Builder& b = c.builder();
  const Settings settings(c.node());
  const Dim count = c.input(0, 3).dim(1);
  const int64_t classes = settings.count("num_classes");
  const int64_t most = settings.count("max_detections");
  const bool regular = settings.number("use_regular_nms", 0) != 0;
  if (settings.count("max_classes_per_detection") != 1)
    fail("more than one class for a detection is not supported");
  b.require_eq(c.input(2, 2).dim(0), count, "the numbers of anchors and boxes");
  b.require_eq(c.input(1, 3).dim(1), count, "the numbers of scores and boxes");
  const Value boxes = decoded_boxes(c, settings);

  // A first class for the background is left out.
  const Value all = b.slice(b.squeeze(c.real(1), 0), 1, c.input(1).dim(2) - classes, classes);
  const Value scores = b.transpose(regular ? all : b.reduce(Reduction::Max, all, {1}), {1, 0});
  const Value order = b.sort(scores, true, count);
  const Value ranked = b.take_along(scores, order, 1);
  const Value candidates = b.take(boxes, order, 0);
  const Value eligible = b.ge(ranked, settings.number("nms_score_threshold"));
  const Value overlap = b.scalar(DType::F32, settings.number("nms_iou_threshold"));
  const Value limit = b.size(regular ? settings.count("detections_per_class", 100) : most);
  const Value kept = b.flatten(b.suppress(candidates, eligible, overlap, limit));

  // The best of those kept, and then zeros.
  const Dim found = min(kept.dim(0), most);
  const Value best =
      b.sort(b.select(kept, b.flatten(ranked), -std::numeric_limits<double>::infinity()), true, found);
  const Value valid = b.take(kept, best, 0);
  const Value chosen = b.take(b.flatten(order), best, 0);
  const Value labels =
      regular ? b.div(best, b.size(count)) : b.take(b.flatten(b.arg_reduce(all, 1, true)), chosen, 0);
  const auto give = [&](Value rows, int index) {
    const Value shown =
        b.select(rows.rank() == 2 ? b.unsqueeze(valid, 1) : valid, b.cast(rows, DType::F32), 0.0);
    c.output(b.unsqueeze(ops::pad_with(b, shown, 0, 0, most - found), 0), index);
  };
  give(b.take(boxes, chosen, 0), 0);
  give(labels, 1);
  give(b.take(b.flatten(ranked), best, 0), 2);
  c.output(b.reduce(Reduction::Sum, b.cast(valid, DType::F32), {0}), 3);
}

// (boxes, scores, most, overlap, least score[, sigma]) -> (indices, [scores,] count), with zeros after the
// count.
void non_max_suppression(Context& c) {
  Builder& b = c.builder();
  const bool gives_scores = c.input_count() > 5;
  if (gives_scores && c.constant(5).as_double(0) != 0) fail("soft suppression is not supported");
  const Value scores = c.input(1, 1);
  const Dim most = c.size(2);
  const Dim& count = scores.dim(0);
  // It drops a box whose overlap reaches the threshold, where the primitive drops one that passes it.
  const Value threshold = b.reshape(c.input(3), {});
  const Value just_below =
      b.bitcast(b.sub(b.bitcast(b.max(threshold, 0x1p-126), DType::I32), 1.0), DType::F32);
  const Value limit = b.select(b.gt(threshold, 0.0), b.size(most), b.size(min(most, 1)));
  const Value found =
      ops::non_max_suppression(b, {b.reshape(c.input(0, 2), {1, count, 4}), b.reshape(scores, {1, 1, count}),
                                   limit, most.upper(), just_below, b.reshape(c.input(4), {})});
  const Value chosen = b.squeeze(b.slice(found, 1, 2, 1), 1);
  const auto filled_up = [&](Value x) { return b.pad(x, {0}, {most - chosen.dim(0)}, 0.0); };
  c.output(b.cast(filled_up(chosen), DType::I32), 0);
  if (gives_scores) c.output(filled_up(b.take(scores, chosen, 0)), 1);
  c.output(b.cast(b.size(chosen.dim(0)), DType::I32), gives_scores ? 2 : 1);
}

}  // namespace

std::vector<Operator> detection_operators() {
  return {
      Operator("NON_MAX_SUPPRESSION_V4", non_max_suppression).known("max_output_size"),
      Operator("NON_MAX_SUPPRESSION_V5", non_max_suppression)
          .known("max_output_size, sigma")
          .limit("sigma must be 0"),
      Operator("TFLite_Detection_PostProcess", detection_postprocess).limit("one class for each detection"),
  };
}

}  // namespace mlpk::import::lite
