package: redis-server
before_all:
  - run: redis-server --daemonize yes --save '' --dir $TRIAL_DIR
  - until: {connect: 'localhost:6379'}
    within: 30s
before_each:
  - run: redis-cli flushall
    want: OK
command: ./test-lock.sh
