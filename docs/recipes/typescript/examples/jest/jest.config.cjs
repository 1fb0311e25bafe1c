module.exports = {
  reporters: [["./flakebook-jest-reporter.cjs", { maxTests: 10 }], "default"],
};
