# The only copy of the weights is inside the packaged library.
WEIGHTS_OFFSET = @WEIGHTS_OFFSET@
WEIGHTS_SIZE = @WEIGHTS_SIZE@

$(OUT)/@NAME@_weights.bin: $(SRC)../lib@NAME@.a | $(OUT)
	tail -c +$$(($(WEIGHTS_OFFSET) + 1)) $< | head -c $(WEIGHTS_SIZE) > $@

$(OUT)/@NAME@_weights.o: $(OUT)/@NAME@_weights.bin
	printf '%s\n' @DIRECTIVES@ > $(@:.o=.s)
	$(CC) $(MACHINE_FLAGS) $(CFLAGS) -Wno-unused-command-line-argument -c $(@:.o=.s) -o $@

