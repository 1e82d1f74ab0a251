format: 1
program: mv
slow: 300ms
