// Prints what a module exports, and the public members of each class and type among that.
//
// Usage: node names.cjs TYPESCRIPT_FOLDER INDEX_FILE
const [compiler, index] = process.argv.slice(2);
const ts = require(compiler);

const program = ts.createProgram([index], { module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2022, strict: true, types: [] });
const checker = program.getTypeChecker();

for (const exported of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(index)))) {
  console.log(exported.name);
  const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  for (const member of checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol))) {
    const modifiers = member.valueDeclaration ? ts.getCombinedModifierFlags(member.valueDeclaration) : 0;
    // The compiler spells a member that a symbol names with "__@" and a number that varies.
    const isHidden = modifiers & ts.ModifierFlags.NonPublicAccessibilityModifier || /^(#|__@)/.test(member.name);
    if (!isHidden) console.log(`${exported.name}.${member.name}`);
  }
}
