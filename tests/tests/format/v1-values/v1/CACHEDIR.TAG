Signature: 8a477f597d28d172789f06886806bc55
# memo keeps results here that it can compute again. Backups may leave them out.
