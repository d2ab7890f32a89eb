// A health check: exits 0 if the port answers with a success.
fetch(`http://127.0.0.1:${process.argv[2]}/`).then((answer) => process.exit(answer.ok ? 0 : 1), () => process.exit(1));
