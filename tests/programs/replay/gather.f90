! Rank 0 folds the others' messages in the order in which they come, with what the clocks and the random numbers say.
program gather
  use mpi
  implicit none
  integer :: rank, ranks, error, from, n, request, status(MPI_STATUS_SIZE)
  integer(8) :: fold = 0, ticks
  logical :: done
  real(8) :: noise, seconds, field(3, 4)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  field = rank
  if (command_argument_count() > 0 .and. rank == 1) field(2, 3) = 0.5
  do n = 1, 20
    if (rank > 0) call MPI_Ssend(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error)
  end do
  do n = 1, merge(20 * (ranks - 1), 0, rank == 0)
    call MPI_Irecv(from, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request, error)
    done = .false.
    do while (.not. done)
      call MPI_Test(request, done, status, error)
      fold = fold + 1
    end do
    fold = mod(fold * 31 + from + status(MPI_SOURCE), 1000000007_8)
  end do
  call random_number(noise)
  call system_clock(ticks)
  call cpu_time(seconds)
  if (rank == 0) print *, fold, noise, ticks, seconds, MPI_Wtime() ! @report
  call MPI_Finalize(error)
end program
