// The generators, each for one kind of anchor. select.cpp has the table that chooses among them.
#pragma once

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

void elementwise(Kernel& kernel);  // a call with no anchor
void reduce(Kernel& kernel);
void softmax(Kernel& kernel);
void normalize(Kernel& kernel);
void matmul(Kernel& kernel);
void attention(Kernel& kernel);
void convolution(Kernel& kernel);
void winograd(Kernel& kernel);
bool suits_winograd(const Kernel& kernel);
void channelwise(Kernel& kernel);  // pools and depthwise convolutions
bool is_depthwise(const Kernel& kernel);

void quantized_conv(Kernel& kernel);
void quantized_add(Kernel& kernel);

void arg_reduce(Kernel& kernel);
void scan(Kernel& kernel);
void scatter(Kernel& kernel);
void compact(Kernel& kernel);
void sort(Kernel& kernel);
void suppress(Kernel& kernel);
void tree_ensemble(Kernel& kernel);

}  // namespace mlpk::kernels
