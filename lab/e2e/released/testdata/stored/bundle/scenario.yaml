format: 1
name: command
trials: 10
files: $PWD
private_env: [TOKEN]
command: [./test.sh]
