console.log(require("is-number")("42"), "in", process.env.NODE_ENV, "as", require("os").userInfo().username);
