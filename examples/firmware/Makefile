# Builds $(OUT)/firmware.elf from two models.
# SPDX-License-Identifier: 0BSD

MLPACK ?= ../../build/bin/mlpack
OUT ?= ../../build/firmware

BUILD_FLAGS = --target cortex-m4 --weights-section .weights --max-ram 2K --max-flash 24K
CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -Os -g -Wall -Wextra -Werror -ffreestanding \
         -ffunction-sections -fdata-sections

SOURCES = main.c board.c string.c
PACKAGES = $(OUT)/digits $(OUT)/vibration

.DELETE_ON_ERROR:

$(OUT)/firmware.elf: $(SOURCES) board.h firmware.ld $(PACKAGES:%=%.mlpk)
	$(CC) $(CFLAGS) $(PACKAGES:%=-I%/include) -I$(OUT)/digits/extras \
	  $(SOURCES) $(OUT)/digits/extras/mlpk_agent.c \
	  -nostdlib -T firmware.ld -Wl,--gc-sections,-z,noexecstack $(PACKAGES:%=-L%/targets/cortex-m4) \
	  -ldigits -lvibration -lgcc -o $@

$(OUT)/digits.mlpk: ../digits/digits.onnx
$(OUT)/vibration.mlpk: vibration.onnx
$(OUT)/vibration.mlpk: BUILD_FLAGS += --state next_usual=usual

$(PACKAGES:%=%.mlpk): $(MLPACK)
	mkdir -p $(OUT)
	$(MLPACK) build $(filter %.onnx,$^) $(BUILD_FLAGS) -o $@
	$(MLPACK) extract $@ -C $(@:.mlpk=)
