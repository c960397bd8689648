"""Published TFLite models against their oracles. Calls follow each other, so state is checked too."""

import numpy as np
import pytest
from tflite_models import check, lite, micro, random_array, xnnpack

full = pytest.mark.full


def smooth(random, shape, dtype):
    """Noise alone drives a classifier to one answer, so this varies its level and strength."""
    noise = random_array(random, shape, dtype).astype(np.float64)
    level = random_array(random, (), dtype).astype(np.float64)
    share = random.uniform() ** 2
    return (share * noise + (1 - share) * level).astype(dtype)


@pytest.mark.parametrize(
    ("file", "calls"),
    [
        ("mlperf-ad/ad01_int8", 50),
        ("mlperf-kws/kws_ref_model", 50),
        ("mlperf-resnet8/pretrainedResnet_quant", 30),
        ("mlperf-vww/vww_96_int8", 30),
        ("tflm-dtln/dtln_noise_suppression", 50),
        ("tflm-front-end/audio_preprocessor_int8", 50),
        ("tflm-hello-world/hello_world_int8", 50),
        ("tflm-micro-speech/micro_speech_quantized", 50),
        ("tflm-mnist-lstm/trained_lstm_int8", 50),
        pytest.param("mobilenetv2-int8/mobilenet_v2_quantized_1x3x224x224", 4, marks=full),
    ],
)
def test_int8_models_equal_tflite_micro(mlpack, corpus, gallery, file, calls):
    check(mlpack, corpus / f"{file}.tflite", micro, calls=calls, tolerance=0, make=smooth)
    gallery(f"{file}.tflite", "the same bytes as TFLite Micro")


@pytest.mark.parametrize(
    ("file", "oracle"),
    [
        ("mlperf-ad/ad01_fp32", lite),
        ("mlperf-resnet8/pretrainedResnet", lite),
        ("tflm-hello-world/hello_world_float", lite),
        ("tflm-mnist-lstm/trained_lstm", lite),
        pytest.param("mlperf-vww/vww_96_float", lite, marks=full),
        pytest.param("mp-blazeface/face_detection_short_range", xnnpack, marks=full),
        pytest.param("mp-selfie-seg/selfie_segmentation", xnnpack, marks=full),
    ],
)
def test_float_models_agree_with_litert(mlpack, corpus, gallery, file, oracle):
    tolerance = 1e-3 if "segmentation" in file else 1e-4  # on noise, its mask is a sigmoid of about -40
    check(mlpack, corpus / f"{file}.tflite", oracle, calls=10, tolerance=tolerance, make=smooth)
    gallery(f"{file}.tflite", f"within {tolerance:.0e} of LiteRT")


def test_the_hybrid_model_agrees_within_its_quantisation_error(mlpack, corpus, gallery):
    """LiteRT rounds each layer's input to 8 bits, and the package does not."""
    file = "mlperf-kws/kws_ref_model_float32.tflite"
    check(mlpack, corpus / file, lite, calls=20, tolerance=5e-2)
    gallery(file, "within 5e-02 of LiteRT, which rounds each layer's input to bytes")
