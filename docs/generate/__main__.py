from docs.generate import ROOT, generated_files

for file, text in generated_files().items():
    file.write_text(text, encoding="utf-8", newline="\n")
    print(file.relative_to(ROOT))
