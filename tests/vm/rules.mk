# make test-vm                          the tests in tests/vm/subset, on Debian's kernel and systemd
# make test-vm ARGS='PYTEST ARGUMENTS'  those tests instead

.PHONY: vm-image

vm-image:
	@tests/vm/make-image $(BUILD)/vm

test-vm:
	@$(PACKAGES) build deb test vm
	@$(MAKE) --no-print-directory -j$(JOBS) all $(TEST_PROGRAMS) $(DEB) vm-image
	tests/vm/run $(BUILD) $(DEB) $(ARGS)
