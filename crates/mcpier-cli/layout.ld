/* Keeps together the code that most commands never run.
 *
 * The kernel maps code 64 KiB at a time, so a command pays in time and memory for whatever lies
 * beside the functions that it calls. A function's section is named after its crate, its module and
 * its type arguments, each as a length and a name. The first pattern that matches counts.
 */
SECTIONS {
  .text.occasional : {
    *(.text.unlikely.*)
    *(.text.*7similar* .text.*8schemars* .text.*4toml* .text.*11interchange* .text.*8registry*)
    *(.text.*zbus* .text.*zvariant* .text.*secret_service* .text.*keyring* .text.*8async_io*)
    *(.text.*8terminal* .text.*ratatui* .text.*8reedline* .text.*9crossterm* .text.*pulldown*)
    *(.text.*6mcpier4auth*)
    *(.text.*6rustls* .text.*6webpki* .text.*_2h2*)
    *(.text.*regex* .text.*aho_corasick* .text.*grep_* .text.*6ignore* .text.*7globset*)
    *(.text.*6mcpier5hooks*)
    *(.text.*6mcpier7gateway* .text.*8commands5serve*)
    *(.text.*6mcpier6daemon*)
    *(.text.*8headless7control*)
    *(.text.*6mcpier5agent* .text.*8headless*)
    *(.text.*15mcpier_protocol6server*)
    *(.text.*7reqwest* .text.*5hyper* .text.*10hyper_util*)
  }
}
INSERT BEFORE .text;
