# The SQL commands in a mirror of PostgreSQL's manual.
include: ["**/sql-*.html"]
require: div.refentry
key: [name]
fields:
  name: {css: .refnamediv .refentrytitle, required: true}
  purpose: {css: .refnamediv p, regex: '— (.+)'}
  synopsis: .refsynopsisdiv pre.synopsis
