# The console's files, with the packages that config/console/package-lock.json pins, for hutchd.

# With --prefix, or the PREFIX and DESTDIR of `make install`, npm would not find the host's npmrc,
# which may name a mirror or its certificate.
$(BUILD)/console/installed: config/console/package.json config/console/package-lock.json
	@command -v npm >/dev/null || $(PACKAGES) npm
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@echo "  NPM $(@D)"
	@cd $(@D) && env -u PREFIX -u DESTDIR npm ci --cache cache --ignore-scripts --no-audit \
		--no-fund --no-update-notifier --loglevel=error >/dev/null
	@touch $@

$(BUILD)/console/licenses.txt: $(BUILD)/console/installed config/console/take-packages
	@config/console/take-packages $(@D)/node_modules $(@D)/site/vendor
	@cp $(@D)/site/vendor/licenses.txt $@

# The directories are listed too, so that removing a file counts as a change.
$(BUILD)/embed/console.pack: $(BUILD)/console/licenses.txt config/console/pack \
	$(shell find src/console)
	@mkdir -p $(@D)
	@config/console/pack src/console $(BUILD)/console/site >$@
