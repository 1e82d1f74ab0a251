format: 1
name: command
about: the command fails 6/6 (control 0/6) when bash is held before write(journal)
matrix:
  hold: call=write,on=journal,program=bash,for=500ms,total=2s
trials: 20
files: $PWD
command: [./test.sh]
